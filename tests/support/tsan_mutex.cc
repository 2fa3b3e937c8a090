// Shows absl::Mutex to TSan. Linked into each program of the tsan preset that uses Abseil.
#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,bugprone-macro-parentheses,cert-dcl*)
extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
}

namespace {

// Debian's Abseil is not instrumented, so TSan would not see that an absl::Mutex orders anything.
// This tells it, for the length of one call into Abseil. Reads are ignored meanwhile, because
// Abseil evaluates the conditions of waiting threads on whichever thread unlocks.
class MutexCall {
 public:
  enum Effect { kLocks, kUnlocks, kWaits };

  MutexCall(absl::Mutex* mutex, Effect effect) : mutex_(mutex), effect_(effect) {
    if (effect_ != kLocks) __tsan_release(mutex_);
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  }
  ~MutexCall() {
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    if (effect_ != kUnlocks) __tsan_acquire(mutex_);
  }
  MutexCall(const MutexCall&) = delete;
  MutexCall& operator=(const MutexCall&) = delete;

 private:
  absl::Mutex* mutex_;
  Effect effect_;
};

}  // namespace

// The top CMakeLists.txt passes each symbol below to the linker's --wrap. A function of Abseil's
// that locks, unlocks or waits must be listed here before the project uses it.
#define WRAP(symbol, effect, Result, parameters, arguments) \
  extern "C" Result __real_##symbol parameters;             \
  extern "C" Result __wrap_##symbol parameters {            \
    const MutexCall call(mutex, MutexCall::effect);         \
    return __real_##symbol arguments;                       \
  }

using absl::Condition;
using absl::CondVar;
using absl::Duration;
using absl::Mutex;
using absl::Time;

// clang-format off
WRAP(_ZN4absl7debian35Mutex4LockEv, kLocks, void, (Mutex* mutex), (mutex))
WRAP(_ZN4absl7debian35Mutex7TryLockEv, kLocks, bool, (Mutex* mutex), (mutex))
WRAP(_ZN4absl7debian35Mutex8LockWhenERKNS0_9ConditionE, kLocks, void,
     (Mutex* mutex, const Condition& condition), (mutex, condition))
WRAP(_ZN4absl7debian35Mutex19LockWhenWithTimeoutERKNS0_9ConditionENS0_8DurationE, kLocks, bool,
     (Mutex* mutex, const Condition& condition, Duration timeout), (mutex, condition, timeout))
WRAP(_ZN4absl7debian35Mutex6UnlockEv, kUnlocks, void, (Mutex* mutex), (mutex))
WRAP(_ZN4absl7debian35Mutex5AwaitERKNS0_9ConditionE, kWaits, void,
     (Mutex* mutex, const Condition& condition), (mutex, condition))
WRAP(_ZN4absl7debian35Mutex16AwaitWithTimeoutERKNS0_9ConditionENS0_8DurationE, kWaits, bool,
     (Mutex* mutex, const Condition& condition, Duration timeout), (mutex, condition, timeout))
WRAP(_ZN4absl7debian35Mutex17AwaitWithDeadlineERKNS0_9ConditionENS0_4TimeE, kWaits, bool,
     (Mutex* mutex, const Condition& condition, Time deadline), (mutex, condition, deadline))
WRAP(_ZN4absl7debian37CondVar4WaitEPNS0_5MutexE, kWaits, void,
     (CondVar* variable, Mutex* mutex), (variable, mutex))
WRAP(_ZN4absl7debian37CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE, kWaits, bool,
     (CondVar* variable, Mutex* mutex, Duration timeout), (variable, mutex, timeout))
WRAP(_ZN4absl7debian37CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE, kWaits, bool,
     (CondVar* variable, Mutex* mutex, Time deadline), (variable, mutex, deadline))
// clang-format on
// NOLINTEND(*-reserved-identifier,*-identifier-naming,bugprone-macro-parentheses,cert-dcl*)
