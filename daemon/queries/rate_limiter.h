#pragma once

#include <sys/types.h>

#include <map>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/token_bucket.h"

namespace jobtop {

// Limits each user's calls, so that no user can take up a daemon's threads or time. Thread-safe.
class RateLimiter {
 public:
  static constexpr int kMaxStreams = 32;
  static constexpr int kMaxCalls = 256;
  static constexpr int kCallsPerSecond = 100;
  static constexpr int kBurstOfCalls = 1000;

  // Admits a call, or returns ResourceExhausted with the limit that it would exceed. The call
  // counts as open until the result is dropped, which must happen before the RateLimiter is
  // destroyed.
  absl::StatusOr<std::shared_ptr<void>> Admit(uid_t user, bool is_stream, double uptime)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct UserLoad {
    int calls = 0;
    int streams = 0;
    TokenBucket rate{kBurstOfCalls, kCallsPerSecond};
  };

  absl::Mutex mutex_;
  std::map<uid_t, UserLoad> users_ ABSL_GUARDED_BY(mutex_);
  size_t users_after_pruning_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
