#include <gmock/gmock.h>

#include "daemon/queries/call_budget.h"
#include "daemon/queries/rate_limiter.h"
#include "daemon/sampling/pace.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_node.h"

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

TEST(PaceTest, WorkBetweenTicksIsCutAndCheapTicksAreNot) {
  Pace pace({.interval_seconds = 2, .cpu_budget_percent = 5});
  for (int i = 0; i < 5; ++i) pace.AddTick(0.01, 0.8);
  EXPECT_EQ(pace.thrift(), 1) << "A burst comes out of the reserve.";
  for (int i = 0; i < 200; ++i) pace.AddTick(0.01, 0.6 / pace.thrift());
  EXPECT_EQ(pace.thrift(), 8);
  EXPECT_FALSE(pace.is_stretched());
  for (int i = 0; i < 200; ++i) pace.AddTick(0.01, 0.6);
  EXPECT_FALSE(pace.is_stretched());
  for (int i = 0; i < 30; ++i) pace.AddTick(0.01, 0);
  EXPECT_EQ(pace.thrift(), 1);
}

TEST(PaceTest, TicksAndTheWorkBetweenThemShareOneBudget) {
  Pace pace({.interval_seconds = 2, .cpu_budget_percent = 5});
  const auto between = [&pace] { return 0.035 / pace.thrift(); };
  for (int i = 0; i < 500; ++i) pace.AddTick(0.09, between() * pace.interval_seconds());
  EXPECT_LE(0.09 / pace.interval_seconds() + between(), 0.05);
}

TEST(PaceTest, ComesBackFromTheLongestIntervalWithinFourMinutes) {
  Pace pace({.interval_seconds = 2, .cpu_budget_percent = 5});
  while (pace.interval_seconds() < 64) pace.AddTick(100);
  double seconds = 0;
  for (; pace.is_stretched(); pace.AddTick(0.01)) seconds += pace.interval_seconds();
  EXPECT_LT(seconds, 240);
}

TEST(PaceTest, ThriftCutsTheMemoryPollsOfEachJob) {
  const auto polls_in_ten_minutes = [](int thrift) {
    MemoryPollSchedule schedule(0);
    int polls = 0;
    for (double uptime = 0; uptime < 600; ++polls)
      uptime += schedule.NextWait({.uptime = uptime, .thrift = thrift});
    return polls;
  };
  EXPECT_LT(polls_in_ten_minutes(8), polls_in_ten_minutes(1) / 4);
}

TEST(PaceTest, WhatViewersCauseIsNoCostOfSampling) {
  FakeNode node;
  std::string pids;
  for (pid_t pid = 100; pid < 400; ++pid) {
    node.Set(pid, {});
    absl::StrAppend(&pids, pid, "\n");
  }
  node.Write("cgroup/freezer/slurm/uid_1000/job_7/step_0/cgroup.procs", pids);
  const auto share_of_sampling = [&node] {
    node.sampler().TakeCosts();
    const double before = SamplingCpuSeconds();
    node.Tick();
    const Sampler::Costs costs = node.sampler().TakeCosts();
    return (costs.tick_seconds + costs.between_seconds) / (SamplingCpuSeconds() - before);
  };
  EXPECT_GT(share_of_sampling(), 0.5);
  node.live_parts().Refresh({{node.OnlyPart().sequence(), {.processes = true}}}, 0);
  EXPECT_LT(share_of_sampling(), 0.5);
}

class CallBudgetTest : public testing::Test {
 protected:
  CallBudgetTest() { budget_.SetShare(0.05); }

  bool Call(uid_t user, double cost_seconds) {
    if (!budget_.Admit(user).ok()) return false;
    cpu_seconds_ += cost_seconds;
    budget_.Charge(user, cost_seconds);
    return true;
  }

  FakeClock clock_;
  double cpu_seconds_ = 0;
  CallBudget budget_{clock_, [this] { return cpu_seconds_; }};
};

TEST_F(CallBudgetTest, FloodGetsWhatSamplingLeavesAndOthersAreServed) {
  constexpr int kSeconds = 7200;
  for (int second = 0; second < kSeconds; ++second) {
    clock_.Advance(1);
    cpu_seconds_ += 0.02;  // Sampling.
    for (int i = 0; i < 10; ++i) Call(1, 0.05);
    ASSERT_TRUE(Call(2, 0.002));
  }
  EXPECT_NEAR(cpu_seconds_, 0.05 * (kSeconds + CallBudget::kSecondsOfReserve), 1);
}

TEST_F(CallBudgetTest, LargeReportPassesAndNoDebtOutlastsAMinute) {
  for (int page = 0; page < 200; ++page) ASSERT_TRUE(Call(1, 0.1));
  ASSERT_TRUE(Call(1, 1000));
  EXPECT_FALSE(Call(1, 0));
  clock_.Advance(61);
  EXPECT_TRUE(Call(1, 0));
}

}  // namespace
}  // namespace jobtop
