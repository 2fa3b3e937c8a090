#include "daemon/runtime/guarded_reads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <thread>

namespace jobtop {
namespace {

// Finishes once its gate is open.
struct GatedRead final : GuardedReads::Read {
  explicit GatedRead(std::shared_future<void> opened) : gate(std::move(opened)) {}
  void Perform() override { gate.wait(); }

  std::shared_future<void> gate;
};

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

  while (other->busy()) std::this_thread::yield();
  EXPECT_TRUE(other->TakeResult());
  EXPECT_FALSE(other->TakeResult());
  EXPECT_EQ(std::ranges::count_if(stuck, &GatedRead::busy), GuardedReads::kMaxStuckReadsOfJob);

  late.set_value();
  while (*stuck_job > 0) std::this_thread::yield();
  EXPECT_TRUE(stuck.front()->TakeResult());
  EXPECT_FALSE(stuck.back()->TakeResult());
}

}  // namespace
}  // namespace jobtop
