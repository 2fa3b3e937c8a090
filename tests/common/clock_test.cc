#include "common/clock.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "tests/support/fake_clock.h"

namespace jobtop {
namespace {

TEST(ClockTest, AWaitEndsAtItsDeadlineOrWithItsCondition) {
  absl::Mutex mutex;
  bool is_done = false;
  std::thread other;
  {
    const absl::MutexLock lock(&mutex);
    const double deadline = Uptime() + 0.01;
    EXPECT_FALSE(Clock::Real().Await(mutex, absl::Condition(&is_done), deadline));
    EXPECT_GE(Uptime(), deadline);
    other = std::thread([&] {
      const absl::MutexLock setting(&mutex);
      is_done = true;
    });
    EXPECT_TRUE(Clock::Real().Await(mutex, absl::Condition(&is_done), Uptime() + 60));
    EXPECT_TRUE(Clock::Real().Await(mutex, absl::Condition(&is_done), INFINITY));
  }
  other.join();
}

TEST(ClockTest, AnOverdueWaitWhoseMutexIsHeldDelaysNoOther) {
  absl::Mutex held;
  const bool never = false;
  bool is_waiting = false;
  std::thread blocked([&] {
    const absl::MutexLock lock(&held);
    is_waiting = true;
    EXPECT_FALSE(Clock::Real().Await(held, absl::Condition(&never), Uptime() + 0.02));
  });
  {
    const absl::MutexLock holding(&held, absl::Condition(&is_waiting));
    absl::Mutex other;
    const absl::MutexLock lock(&other);
    EXPECT_FALSE(Clock::Real().Await(other, absl::Condition(&never), Uptime() + 0.04));
  }
  blocked.join();
}

TEST(FakeClockTest, AThreadSeesOnlyTheTimeThatTheTestGives) {
  FakeClock clock;
  absl::Mutex mutex;
  bool stops = false;
  std::atomic<int> hours = 0;
  std::thread counter([&] {
    const absl::MutexLock lock(&mutex);
    while (!clock.Await(mutex, absl::Condition(&stops), clock.Uptime() + 3600)) ++hours;
  });
  EXPECT_TRUE(clock.Settle());
  clock.Advance(3599);
  EXPECT_TRUE(clock.Settle());
  EXPECT_EQ(hours, 0);
  clock.Advance(1);
  EXPECT_TRUE(clock.Settle());
  EXPECT_EQ(hours, 1);
  mutex.Lock();
  stops = true;
  mutex.Unlock();
  counter.join();
}

}  // namespace
}  // namespace jobtop
