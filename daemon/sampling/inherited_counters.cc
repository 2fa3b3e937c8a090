#include "daemon/sampling/inherited_counters.h"

#include <algorithm>
#include <utility>

namespace jobtop {
namespace {

constexpr std::array kIoCounters = {&ProcIo::read_bytes, &ProcIo::write_bytes,
                                    &ProcIo::storage_read_bytes, &ProcIo::storage_write_bytes};

// Moves `last` up to `now`, and returns the rise less what was expected of it.
template <typename Number>
Number UnexpectedRise(Number now, bool inherited, Number& last, Number& expected) {
  const Number rise = std::max(now, last) - last;
  last += rise;
  const Number known = inherited ? std::min(rise, expected) : 0;
  expected -= known;
  return rise - known;
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  cpu_seconds += other.cpu_seconds;
  for (const auto counter : kIoCounters) io.*counter += other.io.*counter;
  return *this;
}

Work InheritedCounters::Advance(const ProcStat& stat, const std::optional<ProcIo>& io) {
  // io is read before stat, so it can show a wait one reading later than stat does.
  const bool waited = std::exchange(waited_faults_, stat.waited_faults) != stat.waited_faults;
  const bool io_inherited = std::exchange(waited_before_, waited) || waited;

  Work fresh;
  fresh.cpu_seconds =
      UnexpectedRise(stat.waited_cpu_seconds, true, last_.cpu_seconds, expected_.cpu_seconds);
  for (const auto counter : kIoCounters) {
    fresh.io.*counter = UnexpectedRise(io.value_or(last_.io).*counter, io_inherited,
                                       last_.io.*counter, expected_.io.*counter);
  }
  if (readings_left_ > 0 && --readings_left_ == 0) {
    // The kernel rounds user and system time down to ticks, and pays the rest with a later child.
    expected_ = {.cpu_seconds = std::min(expected_.cpu_seconds, 2 * SecondsPerTick())};
  }
  return fresh;
}

void InheritedCounters::Expect(const Work& counted) {
  expected_ += counted;
  readings_left_ = 2;  // The reading in hand may be from just before the wait.
}

Work InheritedCounters::Counted() const {
  Work counted = last_;
  return counted += expected_;
}

}  // namespace jobtop
