#pragma once

#include <sys/types.h>

#include <map>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/token_bucket.h"
#include "daemon/queries/access.h"
#include "gather/tree/open_calls.h"

namespace jobtop {

// Limits the calls that a daemon makes to other nodes for each user, since each of those takes a
// descriptor and about 100 kB. Thread-safe.
class OutboundLimiter {
 public:
  static constexpr size_t kMaxOpenOfUser = 2048;
  // Beyond this many calls of all users together, each user still gets kAlwaysOpenOfUser.
  static constexpr size_t kMaxOpen = 4096;
  static constexpr size_t kAlwaysOpenOfUser = 64;
  static constexpr double kBurstOfCalls = 16'384;
  static constexpr double kCallsPerSecond = 500;

  // `access` and `clock` must outlive the limiter.
  OutboundLimiter(const Access& access, const Clock& clock) : access_(access), clock_(clock) {}

  // The allowance of one user. Root and the daemons' account have no limit. The limiter must
  // outlive the allowance and all that it returns.
  CallAllowance AllowanceOf(uid_t user);

 private:
  struct UserLoad {
    size_t open = 0;
    TokenBucket rate{kBurstOfCalls, kCallsPerSecond};
  };

  absl::StatusOr<std::shared_ptr<void>> Admit(uid_t user, size_t calls) ABSL_LOCKS_EXCLUDED(mutex_);

  const Access& access_;
  const Clock& clock_;
  absl::Mutex mutex_;
  std::map<uid_t, UserLoad> users_ ABSL_GUARDED_BY(mutex_);
  size_t open_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
