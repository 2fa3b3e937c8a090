#include "daemon/runtime/guarded_reads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <future>
#include <thread>

#include "absl/time/clock.h"
#include "tests/support/fake_clock.h"

namespace jobtop {
namespace {

// A read that finishes once its gate is open. So that a test fails and does not hang, it gives up
// in the end.
struct GatedRead final : GuardedReads::Read {
  explicit GatedRead(std::shared_future<void> opened) : gate(std::move(opened)) {}
  void Perform() override { gate.wait_for(absl::ToChronoSeconds(kTestPatience)); }

  std::shared_future<void> gate;
};

bool BecomesTrue(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + kTestPatience;
  while (!condition() && absl::Now() < deadline) std::this_thread::yield();
  return condition();
}

TEST(GuardedReadsTest, StuckJobTakesTwoThreadsAndDelaysNoOther) {
  std::promise<void> late;
  std::promise<void> open;
  open.set_value();
  const std::shared_future<void> late_gate = late.get_future();
  const StuckCount stuck_job = std::make_shared<std::atomic<int>>(0);
  GuardedReads reads;
  std::vector<std::shared_ptr<GatedRead>> stuck;
  for (int i = 0; i < 50; ++i) {
    reads.Add(stuck.emplace_back(std::make_shared<GatedRead>(late_gate)), stuck_job);
  }
  const auto other = std::make_shared<GatedRead>(open.get_future());
  reads.Add(other, std::make_shared<std::atomic<int>>(0));
  reads.Run();

  ASSERT_TRUE(BecomesTrue([&] { return !other->busy(); }));
  EXPECT_TRUE(other->TakeResult());
  EXPECT_FALSE(other->TakeResult());
  EXPECT_EQ(std::ranges::count_if(stuck, &GatedRead::busy), GuardedReads::kMaxStuckReadsOfJob);

  late.set_value();
  ASSERT_TRUE(BecomesTrue([&] { return *stuck_job == 0; }));
  EXPECT_TRUE(stuck.front()->TakeResult());
  EXPECT_FALSE(stuck.back()->TakeResult());
}

TEST(GuardedReadsTest, HundredsOfStuckJobsStarveNoOther) {
  std::promise<void> late;
  std::promise<void> open;
  open.set_value();
  const std::shared_future<void> late_gate = late.get_future();
  const auto other = std::make_shared<GatedRead>(open.get_future());
  std::vector<StuckCount> jobs(200);
  for (StuckCount& job : jobs) job = std::make_shared<std::atomic<int>>(0);
  GuardedReads reads;
  for (int sample = 0; sample < 3; ++sample) {
    for (const StuckCount& job : jobs) {
      for (int i = 0; i < 3; ++i) reads.Add(std::make_shared<GatedRead>(late_gate), job);
    }
    reads.Add(other, std::make_shared<std::atomic<int>>(0));
    reads.Run();
    ASSERT_TRUE(BecomesTrue([&] { return !other->busy(); }));
    EXPECT_TRUE(other->TakeResult()) << sample;
  }
  late.set_value();
  EXPECT_TRUE(BecomesTrue(
      [&] { return std::ranges::all_of(jobs, [](const StuckCount& job) { return *job == 0; }); }));
}

}  // namespace
}  // namespace jobtop
