#pragma once

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace jobtop {

// A lock that a caller can give up waiting for, which absl::Mutex does not offer. It suits a
// resource whose holder may be stuck on a disk.
class ABSL_LOCKABLE TimedMutex {
 public:
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { Acquire(absl::InfiniteDuration()); }

  // Returns false, without the lock, if another thread still holds it after `timeout`.
  bool TryLockFor(absl::Duration timeout) ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return Acquire(timeout);
  }

  void Unlock() ABSL_UNLOCK_FUNCTION() {
    const absl::MutexLock lock(&mutex_);
    is_free_ = true;
  }

 private:
  bool Acquire(absl::Duration timeout) {
    const absl::MutexLock lock(&mutex_);
    if (!mutex_.AwaitWithTimeout(absl::Condition(&is_free_), timeout)) return false;
    is_free_ = false;
    return true;
  }

  absl::Mutex mutex_;
  bool is_free_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace jobtop
