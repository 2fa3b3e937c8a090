#pragma once

#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "common/clock.h"

namespace jobtop {

// How long a test waits, in real time, for another thread before it fails.
inline constexpr absl::Duration kTestPatience = absl::Seconds(60);

// A clock that stands still until the test moves it. Thread-safe.
//
//   FakeClock clock;
//   Retrier retrier(clock);  // Its thread waits with clock.Await().
//   clock.Advance(59);
//   ASSERT_TRUE(clock.Settle());
//   EXPECT_EQ(attempts, 1);  // The thread has seen the new time, and has chosen to wait on.
class FakeClock final : public Clock {
 public:
  explicit FakeClock(Instant start = {.wall = 1'800'000'000, .uptime = 10'000}) : now_(start) {}

  Instant Now() const override {
    const absl::MutexLock lock(&mutex_);
    return now_;
  }

  double Uptime() const override { return Now().uptime; }

  // Polls, so that Advance() needs none of the waiters' mutexes.
  bool Await(absl::Mutex& mutex, const absl::Condition& condition, double deadline_uptime) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    while (!condition.Eval()) {
      if (!NoteWaiting(deadline_uptime)) return false;
      mutex.AwaitWithTimeout(condition, absl::Milliseconds(1));
    }
    return true;
  }

  void Advance(double seconds) {
    const absl::MutexLock lock(&mutex_);
    now_.wall += seconds;
    now_.uptime += seconds;
  }

  // Sets the wall clock ahead, or back, as an administrator or NTP can.
  void StepWall(double seconds) {
    const absl::MutexLock lock(&mutex_);
    now_.wall += seconds;
  }

  // Waits until `threads` threads have done all that is due, and are blocked in Await(). Fails if
  // that takes longer than kTestPatience.
  [[nodiscard]] testing::AssertionResult Settle(size_t threads = 1) {
    const absl::MutexLock lock(&mutex_);
    waiting_.clear();
    const auto have_settled = [this, threads]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return waiting_.size() >= threads;
    };
    if (mutex_.AwaitWithTimeout(absl::Condition(&have_settled), kTestPatience))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << waiting_.size() << " of " << threads << " threads wait";
  }

 private:
  // Returns false if the deadline has come.
  bool NoteWaiting(double deadline_uptime) {
    const absl::MutexLock lock(&mutex_);
    if (now_.uptime >= deadline_uptime) return false;
    waiting_.insert(std::this_thread::get_id());
    return true;
  }

  mutable absl::Mutex mutex_;
  Instant now_ ABSL_GUARDED_BY(mutex_);
  std::set<std::thread::id> waiting_ ABSL_GUARDED_BY(mutex_);  // Since Settle() was last called.
};

}  // namespace jobtop
