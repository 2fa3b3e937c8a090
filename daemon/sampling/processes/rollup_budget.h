#pragma once

#include "common/token_bucket.h"

namespace jobtop {

// Limits the time that the daemon spends reading smaps_rollup of one job's processes. Such a read
// holds the process's mmap_lock (fs/proc/task_mmu.c), which can delay the job. So a job's reads may
// take one second at once, and then 0.5% of the time.
class RollupBudget {
 public:
  // Whether a scan of proportional set sizes may start. The job's memory figures depend on it.
  bool AllowsPssScan(double uptime) const { return seconds_.UptimeWith(0) <= uptime; }

  // Whether lazily freed memory may be read. That only refines the need, and gets a smaller burst.
  bool AllowsLazyFreeRead(double uptime) const {
    return seconds_.UptimeWith(kBurstSeconds - kLazyFreeBurstSeconds) <= uptime;
  }

  void Spend(double seconds, double uptime) { seconds_.Spend(seconds * thrift_, uptime); }

  // Makes later reads count this many times, while the daemon is over its CPU budget.
  void set_thrift(int thrift) { thrift_ = thrift; }

 private:
  static constexpr double kBurstSeconds = 1;
  static constexpr double kLazyFreeBurstSeconds = 0.2;
  static constexpr double kShareOfTime = 0.005;

  TokenBucket seconds_{kBurstSeconds, kShareOfTime};
  int thrift_ = 1;
};

}  // namespace jobtop
