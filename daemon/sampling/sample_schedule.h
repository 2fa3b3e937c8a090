#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "common/token_bucket.h"
#include "daemon/sampling/memory_poll_schedule.h"

namespace jobtop {

// Decides when one job needs a sample or a memory poll between ticks. Times are uptimes, and
// infinity means never.
class SampleSchedule {
 public:
  // What a sample found.
  struct Outcome {
    size_t reads = 0;  // How many places and processes it covered.
    bool is_tick = false;
    bool identified = false;
    bool has_tasks = false;
    uint64_t tmpfs_bytes = 0;
    uint64_t mapped_tmpfs_bytes = 0;  // Summed over the job's processes.
  };

  // The first sample is due at once.
  SampleSchedule(double start_uptime, double interval_seconds);

  double sample_uptime() const { return sample_uptime_; }
  double poll_uptime() const { return poll_uptime_; }

  // SampleSoon makes a sample due at `uptime` or as soon after as the job's budget allows. SampleAt
  // ignores the budget.
  void SampleSoon(double uptime);
  void SampleAt(double uptime) { sample_uptime_ = std::min(sample_uptime_, uptime); }

  // Turns the poll that is due into a sample, for a job with no memory cgroup. The polls' budget
  // pays for that sample.
  void PollBySample(double uptime);

  // Starts the series of early samples again, because a new process may tell whose job this is.
  void ProbeAgain();

  // Whether the job's tasks have just gone, so that a poll should read all its totals.
  bool winding_up(double uptime) const { return uptime < winding_up_until_; }

  // Each of these plans the next sample and the next poll.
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
