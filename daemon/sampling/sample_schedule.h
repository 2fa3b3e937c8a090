#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "common/token_bucket.h"
#include "daemon/sampling/memory_poll_schedule.h"

namespace jobtop {

// When one job wants attention between ticks: a whole sample, or only a look at its cgroup. Times
// are uptimes, and infinite for never.
class SampleSchedule {
 public:
  // What a sample found.
  struct Outcome {
    size_t reads = 0;  // Its places and processes.
    bool is_tick = false;
    bool identified = false;
    bool has_tasks = false;
    uint64_t tmpfs_bytes = 0;
    uint64_t mapped_tmpfs_bytes = 0;  // Summed over its processes.
  };

  // The first sample is due at once.
  SampleSchedule(double start_uptime, double interval_seconds);

  double sample_uptime() const { return sample_uptime_; }
  double poll_uptime() const { return poll_uptime_; }

  // A sample as soon as the job's ration allows, and one at once.
  void SampleSoon(double uptime);
  void SampleAt(double uptime) { sample_uptime_ = std::min(sample_uptime_, uptime); }

  // The look that is due takes a sample, for a job with no memory cgroup. Looks pay for it.
  void PollBySample(double uptime);

  // Something new in the job may tell whose it is.
  void ProbeAgain();

  // Whether the job's tasks have just gone, so that a look should read all its totals.
  bool winding_up(double uptime) const { return uptime < winding_up_until_; }

  // Each plans what comes next.
  void AfterSample(const Outcome& outcome, MemoryPollSchedule::Observation observation);
  void AfterPoll(const MemoryPollSchedule::Observation& observation, uint64_t tmpfs_bytes);

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  const double interval_seconds_;
  MemoryPollSchedule polls_;
  double sample_uptime_;
  double poll_uptime_ = kNever;
  TokenBucket read_budget_;  // For samples between ticks. A token is the read of one file.
  double probe_delay_;
  bool probes_tmpfs_ = false;
  uint64_t sampled_tmpfs_bytes_ = 0;
  uint64_t mapped_tmpfs_bytes_ = 0;
  bool sample_is_poll_ = false;
  bool had_tasks_ = false;
  double winding_up_until_ = 0;
};

}  // namespace jobtop
