#include "daemon/sampling/figures/progress_tracker.h"

#include <algorithm>
#include <utility>

#include "model/progress.h"

namespace jobtop {
namespace {

// Samples can be milliseconds apart, which is too little for a rate or a rhythm.
constexpr double kShortestIntervalSeconds = 1;

constexpr double kShortestSilenceSeconds = 10;
constexpr uint64_t kIntervalsThatConfirm = 5;

// Writes through a mapping show only in the second counter.
uint64_t WrittenBytes(const v1::Usage& usage) {
  return usage.write_bytes() + usage.storage_write_bytes();
}

}  // namespace

void ProgressTracker::Series::Observe(double start_time, double time, bool is_active) {
  if (is_active) {
    const double pause = time - all_.last_time.value_or(start_time);
    if (!woke_time_ && pause >= std::max(kShortestSilenceSeconds, 2 * all_.longest_pause_seconds))
      woke_time_ = time;
    if (all_.last_time) all_.longest_pause_seconds = std::max(all_.longest_pause_seconds, pause);
    if (!all_.first_time) all_.first_time = time;
    all_.last_time = time;
    if (time - counted_time_ >= kShortestIntervalSeconds) {
      ++all_.intervals;
      counted_time_ = time;
    }
  }
  if (woke_time_ && time - *woke_time_ < kKillGraceSeconds &&
      all_.intervals < confirmed_.intervals + kIntervalsThatConfirm)
    return;
  woke_time_.reset();
  confirmed_ = all_;
}

void ProgressTracker::Observe(double start_time, double time, const v1::Usage& usage) {
  const double seconds = time - cpu_time_.value_or(start_time);
  const bool used_cpu =
      usage.cpu_seconds() - cpu_seconds_ >= kIdleCpus * std::max(seconds, kShortestIntervalSeconds);
  if (used_cpu || seconds >= kShortestIntervalSeconds) {
    cpu_time_ = time;
    cpu_seconds_ = usage.cpu_seconds();
  }
  cpu_.Observe(start_time, time, used_cpu);
  const uint64_t written = WrittenBytes(usage);
  writes_.Observe(start_time, time, written > std::exchange(written_bytes_, written));
}

v1::Progress ProgressTracker::progress() const {
  v1::Progress progress;
  if (const auto time = cpu_.confirmed().last_time) progress.set_last_cpu_time(*time);
  const Record& writes = writes_.confirmed();
  if (writes.first_time) progress.set_first_write_time(*writes.first_time);
  if (writes.last_time) progress.set_last_write_time(*writes.last_time);
  progress.set_write_intervals(writes.intervals);
  progress.set_longest_write_pause_seconds(writes.longest_pause_seconds);
  return progress;
}

void ProgressTracker::Restore(const v1::Part& part) {
  // A daemon that kept no progress left it unknown when the work so far was done. The next sample
  // then takes all that work for recent, which cannot make a job look hung.
  if (!part.has_progress()) return;
  const v1::Progress& saved = part.progress();
  if (saved.has_last_cpu_time()) cpu_ = Series({.last_time = saved.last_cpu_time()});
  if (saved.has_last_write_time()) {
    writes_ = Series({.first_time = saved.first_write_time(),
                      .last_time = saved.last_write_time(),
                      .intervals = saved.write_intervals(),
                      .longest_pause_seconds = saved.longest_write_pause_seconds()});
  }
  cpu_time_ = part.end_time();
  cpu_seconds_ = part.usage().cpu_seconds();
  written_bytes_ = WrittenBytes(part.usage());
}

}  // namespace jobtop
