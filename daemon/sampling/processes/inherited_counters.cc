#include "daemon/sampling/processes/inherited_counters.h"

#include <algorithm>
#include <utility>

namespace jobtop {
namespace {

// Moves `last` up to `now`, and returns the rise.
template <typename Number>
Number RiseTo(Number now, Number& last) {
  const Number rise = std::max(now, last) - last;
  last += rise;
  return rise;
}

// Subtracts the smaller of the two from both.
template <typename Number>
void Cancel(Number& rise, Number& expected) {
  const Number known = std::min(rise, expected);
  rise -= known;
  expected -= known;
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  cpu_seconds += other.cpu_seconds;
  faults += other.faults;
  run_queue_seconds += other.run_queue_seconds;
  for (const auto counter : kIoCounters) io.*counter += other.io.*counter;
  return *this;
}

Work InheritedCounters::Advance(const ProcStat& stat, const std::optional<ProcIo>& io) {
  Work fresh{.cpu_seconds = RiseTo(stat.waited_cpu_seconds, last_.cpu_seconds),
             .faults = RiseTo(stat.waited_faults, last_.faults)};
  for (const auto counter : kIoCounters) {
    fresh.io.*counter = RiseTo(io.value_or(last_.io).*counter, last_.io.*counter);
  }
  // io is read before stat, so it can show a wait one reading later than stat does.
  const bool waited = fresh.faults > 0;
  may_have_waited_ = std::exchange(waited_before_, waited) || waited;
  for (Work* expected : {&overdue_, &expected_}) {
    Cancel(fresh.cpu_seconds, expected->cpu_seconds);
    Cancel(fresh.faults, expected->faults);
    if (!may_have_waited_) continue;
    for (const auto counter : kIoCounters) Cancel(fresh.io.*counter, expected->io.*counter);
  }
  // The kernel rounds user and system time down to ticks, and pays the rest with a later child.
  const double owed = std::min(overdue_.cpu_seconds, 2 * SecondsPerTick());
  overdue_ = std::exchange(expected_, {});
  overdue_.cpu_seconds += owed;
  readings_left_ = std::max(0, readings_left_ - 1);
  return fresh;
}

void InheritedCounters::Expect(const Work& counted) {
  expected_ += counted;
  readings_left_ = 2;
}

Work InheritedCounters::Expected() const {
  Work expected = overdue_;
  return expected += expected_;
}

}  // namespace jobtop
