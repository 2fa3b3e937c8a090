#pragma once

#include <cmath>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"

namespace jobtop {

// A lock that a caller can give up waiting for, which absl::Mutex does not offer. It suits a
// resource whose holder may be stuck on a disk.
class ABSL_LOCKABLE TimedMutex {
 public:
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { Acquire(INFINITY); }

  // Returns false, without the lock, if another thread still holds it after `seconds`.
  bool TryLockFor(double seconds) ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return Acquire(seconds); }

  void Unlock() ABSL_UNLOCK_FUNCTION() {
    const absl::MutexLock lock(&mutex_);
    is_free_ = true;
  }

 private:
  bool Acquire(double seconds) {
    const absl::MutexLock lock(&mutex_);
    if (!Clock::Real().Await(mutex_, absl::Condition(&is_free_), Uptime() + seconds)) return false;
    is_free_ = false;
    return true;
  }

  absl::Mutex mutex_;
  bool is_free_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace jobtop
