#include "common/instruments.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "common/clock.h"

namespace jobtop {
namespace {

std::atomic<uint64_t>& CounterOf(Mishap mishap) {
  static std::array<std::atomic<uint64_t>, static_cast<size_t>(Mishap::kRefusedConnection) + 1>
      counters;
  return counters[static_cast<size_t>(mishap)];
}

OperationTally::Seconds ThreadClocks() {
  // This brings the kernel's count up to date, which getrusage alone does not.
  timespec unused{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  };
  return {Uptime(), seconds(usage.ru_utime), seconds(usage.ru_stime)};
}

}  // namespace

void CountMishap(Mishap mishap, uint64_t count) { CounterOf(mishap) += count; }
uint64_t CountOfMishap(Mishap mishap) { return CounterOf(mishap); }

void OperationTally::Add(const Seconds& seconds) {
  for (size_t i = 0; i < seconds.size(); ++i) {
    measures[i].min = count == 0 ? seconds[i] : std::min(measures[i].min, seconds[i]);
    measures[i].max = std::max(measures[i].max, seconds[i]);
    measures[i].total += seconds[i];
  }
  ++count;
}

struct Timed::Books {
  std::mutex mutex;
  std::list<const Timed*> running;
  double period_start_uptime = 0;
  OperationTallies period;
  OperationTallies since_start;
};

Timed::Books& Timed::books() {
  static auto* const kBooks = new Books;  // Threads that have stalled outlive static objects.
  return *kBooks;
}

Timed::Timed(OperationName name) : name_(name), start_(ThreadClocks()) {
  const std::lock_guard lock(books().mutex);
  place_ = books().running.insert(books().running.end(), this);
}

Timed::~Timed() {
  OperationTally::Seconds seconds = ThreadClocks();
  const double end = seconds[0];
  for (size_t i = 0; i < seconds.size(); ++i) seconds[i] -= start_[i];
  Books& all = books();
  const std::lock_guard lock(all.mutex);
  all.running.erase(place_);
  all.since_start[name_].Add(seconds);
  // An earlier period has had the rest.
  if (all.period_start_uptime - start_[0] > 1)
    seconds[0] = std::max(end - all.period_start_uptime, 0.0);
  all.period[name_].Add(seconds);
}

OperationTallies Timed::Period(bool start_next) {
  Books& all = books();
  const std::lock_guard lock(all.mutex);
  const double now = Uptime();
  OperationTallies tallies = all.period;
  for (const Timed* call : all.running) {
    if (now - call->start_[0] <= 1) continue;
    const bool was_counted = all.period_start_uptime - call->start_[0] > 1;
    tallies[call->name_].Add(
        {now - (was_counted ? all.period_start_uptime : call->start_[0]), 0, 0});
  }
  if (start_next) {
    all.period.clear();
    all.period_start_uptime = now;
  }
  return tallies;
}

OperationTallies Timed::SinceStart() {
  const std::lock_guard lock(books().mutex);
  return books().since_start;
}

}  // namespace jobtop
