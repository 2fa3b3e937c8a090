#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/token_bucket.h"

namespace jobtop {

// Keeps the whole daemon within its CPU budget, by holding back the callers who cost most. Sampling
// comes first, and calls get what it leaves. Once that and the reserve are used up, each user still
// has a small allowance, so that one user's flood costs nobody else a summary. Thread-safe.
class CallBudget {
 public:
  // The budget of this long a time can be saved up, which lets a large report through.
  static constexpr double kSecondsOfReserve = 600;
  // A user's allowance, in CPU seconds at once and as a share of one CPU.
  static constexpr double kBurstOfUser = 2;
  static constexpr double kShareOfUser = 0.005;

  // `cpu_seconds` returns the CPU time of the whole daemon. `clock` must outlive the budget.
  explicit CallBudget(const Clock& clock = Clock::Real(),
                      std::function<double()> cpu_seconds = OwnCpuSeconds)
      : clock_(clock), cpu_seconds_(std::move(cpu_seconds)) {}

  // `share` is of one CPU. With 0, which is the default, every call is admitted.
  void SetShare(double share) ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether the daemon has used up its budget and its reserve.
  bool IsSpent() ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns ResourceExhausted if the user must wait.
  absl::Status Admit(uid_t user) ABSL_LOCKS_EXCLUDED(mutex_);

  // Counts work against the user's allowance. An estimate will do, because it only decides who
  // waits. Whether anybody does is decided by the daemon's measured CPU time.
  void Charge(uid_t user, double cpu_seconds) ABSL_LOCKS_EXCLUDED(mutex_);

  // Charges a user for one answer: for the CPU time of this thread from construction to
  // destruction, and for the transport.
  class Meter {
   public:
    Meter(CallBudget& budget, uid_t user);
    ~Meter();
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;

   private:
    CallBudget& budget_;
    const uid_t user_;
    const double start_cpu_seconds_;
  };

 private:
  const Clock& clock_;
  const std::function<double()> cpu_seconds_;
  absl::Mutex mutex_;
  double share_ ABSL_GUARDED_BY(mutex_) = 0;
  double reserve_seconds_ ABSL_GUARDED_BY(mutex_) = 0;  // Negative while the daemon is in debt.
  // When the reserve was last brought up to date, and the daemon's CPU time then.
  double counted_uptime_ ABSL_GUARDED_BY(mutex_) = 0;
  double counted_cpu_seconds_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uid_t, TokenBucket> allowances_ ABSL_GUARDED_BY(mutex_);
  size_t users_after_pruning_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
