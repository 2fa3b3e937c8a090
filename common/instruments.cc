#include "common/instruments.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"

namespace jobtop {
namespace {

std::atomic<uint64_t>& CounterOf(Incident incident) {
  static std::array<std::atomic<uint64_t>, static_cast<size_t>(Incident::kRefusedConnection) + 1>
      counters;
  return counters[static_cast<size_t>(incident)];
}

OperationTally::Seconds ThreadClocks() {
  // Reading the CPU clock brings the kernel's count up to date, which getrusage alone does not.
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

void CountIncident(Incident incident, uint64_t count) { CounterOf(incident) += count; }
uint64_t IncidentCount(Incident incident) { return CounterOf(incident); }

void OperationTally::Add(const Seconds& seconds) {
  for (size_t i = 0; i < seconds.size(); ++i) {
    measures[i].min = count == 0 ? seconds[i] : std::min(measures[i].min, seconds[i]);
    measures[i].max = std::max(measures[i].max, seconds[i]);
    measures[i].total += seconds[i];
  }
  ++count;
}

struct Timed::Registry {
  absl::Mutex mutex;
  std::list<const Timed*> running ABSL_GUARDED_BY(mutex);
  double period_start_uptime ABSL_GUARDED_BY(mutex) = 0;
  OperationTallies period ABSL_GUARDED_BY(mutex);
  OperationTallies since_start ABSL_GUARDED_BY(mutex);
};

Timed::Registry& Timed::registry() {
  static auto* const kRegistry = new Registry;  // Threads that have stalled outlive static objects.
  return *kRegistry;
}

Timed::Timed(OperationName name) : name_(name), start_(ThreadClocks()) {
  Registry& all = registry();
  const absl::MutexLock lock(&all.mutex);
  place_ = all.running.insert(all.running.end(), this);
}

Timed::~Timed() {
  OperationTally::Seconds seconds = ThreadClocks();
  const double end = seconds[0];
  for (size_t i = 0; i < seconds.size(); ++i) seconds[i] -= start_[i];
  Registry& all = registry();
  const absl::MutexLock lock(&all.mutex);
  all.running.erase(place_);
  all.since_start[name_].Add(seconds);
  // An earlier period has counted the time before this period began.
  if (all.period_start_uptime - start_[0] > 1)
    seconds[0] = std::max(end - all.period_start_uptime, 0.0);
  all.period[name_].Add(seconds);
}

OperationTallies Timed::Period(bool start_next) {
  Registry& all = registry();
  const absl::MutexLock lock(&all.mutex);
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
  Registry& all = registry();
  const absl::MutexLock lock(&all.mutex);
  return all.since_start;
}

}  // namespace jobtop
