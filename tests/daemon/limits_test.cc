#include <gmock/gmock.h>

#include "daemon/queries/rate_limiter.h"
#include "daemon/sampling/pace.h"

namespace jobtop {
namespace {

TEST(RateLimiterTest, ABurstIsFollowedByTheRateAndOthersAreUnaffected) {
  RateLimiter limiter;
  const auto admitted_at = [&limiter](double uptime) {
    int count = 0;
    while (limiter.Admit(1, false, uptime).ok()) ++count;
    return count;
  };
  EXPECT_NEAR(admitted_at(100), RateLimiter::kBurstOfCalls, 1);
  EXPECT_NEAR(admitted_at(101), RateLimiter::kCallsPerSecond, 1);
  EXPECT_TRUE(limiter.Admit(2, false, 101).ok());
}

TEST(RateLimiterTest, CallsAndStreamsCountUntilTheyEnd) {
  RateLimiter limiter;
  std::vector<std::shared_ptr<void>> held;
  for (const bool is_stream : {true, false}) {
    while (const auto hold = limiter.Admit(1, is_stream, 0).value_or(nullptr)) held.push_back(hold);
    EXPECT_EQ(held.size(), is_stream ? RateLimiter::kMaxStreams : RateLimiter::kMaxCalls);
  }
  held.clear();
  EXPECT_TRUE(limiter.Admit(1, true, 0).ok());
}

TEST(PaceTest, DoublesUntilItFitsAndComesBack) {
  Pace pace({.interval_seconds = 2, .cpu_budget_percent = 5});
  pace.AddTick(0.4);
  for (int i = 0; i < 20; ++i) pace.AddTick(0.01);
  EXPECT_EQ(pace.interval_seconds(), 2);
  for (int i = 0; i < 100; ++i) pace.AddTick(0.3);
  EXPECT_EQ(pace.interval_seconds(), 8);
  for (int i = 0; i < 100; ++i) pace.AddTick(0.01);
  EXPECT_FALSE(pace.is_stretched());
}

}  // namespace
}  // namespace jobtop
