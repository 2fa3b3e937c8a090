#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "collectors/exits/task_events.h"
#include "common/token_bucket.h"

namespace jobtop {

// Decides when threads are ending too fast for their exit records to be worth taking, which is
// called a storm, and when that is over. Times are uptimes.
//
// The kernel spends some 7 us of a thread's time on reporting it. That matters only to a thread
// that does next to nothing else, so the first limit counts only those, and lets a parallel build
// pass. The second limit counts all records, and keeps their cost within the daemon's CPU budget.
class StormGauge {
 public:
  static constexpr double kTinyThreadsPerSecond = 2000;
  static constexpr double kCheckSeconds = 2;
  static constexpr double kLongestPauseSeconds = 60;

  // `share` is of one CPU, and 0 means that there is no budget.
  void SetCpuBudget(double share);

  // Counts a batch of records, and returns true if it exceeds a limit. The count then starts anew.
  bool ShowsStorm(const std::vector<TaskExit>& exits, double uptime);

  // `forks` is the node's count of forks, which stands in for the records during a pause.
  void StartPause(std::optional<uint64_t> forks, double uptime);
  void EndPause() { check_uptime_ = INFINITY; }
  bool is_paused() const { return std::isfinite(check_uptime_); }

  // Whether to take records again. Call it during a pause, once check_uptime() has come.
  bool IsCalm(std::optional<uint64_t> forks, double uptime);
  double check_uptime() const { return check_uptime_; }

 private:
  void Refill();

  double records_per_second_ = 0;  // 0 if there is no such limit.
  TokenBucket tiny_threads_{kTinyThreadsPerSecond, kTinyThreadsPerSecond};
  std::optional<TokenBucket> records_;
  double pause_uptime_ = 0;
  double check_uptime_ = INFINITY;
  std::optional<uint64_t> forks_;  // As of the last check.
};

}  // namespace jobtop
