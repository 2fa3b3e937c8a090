#include "schedulers/command_cache.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"

namespace jobtop {
namespace {

TEST(CommandCacheTest, RunsACommandOnceAndHoldsUpNoOther) {
  CommandCache cache;
  std::atomic<int> runs = 0;
  absl::Notification started;
  absl::Notification may_end;
  const auto slow = [&] {
    if (++runs == 1) started.Notify();
    EXPECT_TRUE(may_end.WaitForNotificationWithTimeout(absl::Minutes(1)));
    return CommandResult{.output = "slow"};
  };
  const auto get_slow = [&] { EXPECT_EQ(cache.Get("slow", 600, slow)->output, "slow"); };
  std::thread first(get_slow);
  std::thread second(get_slow);
  EXPECT_TRUE(started.WaitForNotificationWithTimeout(absl::Minutes(1)));
  EXPECT_EQ(cache.Get("quick", 600, [] { return CommandResult{.output = "quick"}; })->output,
            "quick");
  may_end.Notify();
  first.join();
  second.join();
  EXPECT_EQ(runs, 1);
}

TEST(CommandCacheTest, ForgetsAnExpiredResultButKeepsAFailureBriefly) {
  CommandCache cache;
  int runs = 0;
  const auto succeed = [&runs] {
    ++runs;
    return CommandResult();
  };
  EXPECT_TRUE(cache.Get("a", -1, succeed).ok());
  EXPECT_TRUE(cache.Get("a", -1, succeed).ok());
  EXPECT_EQ(runs, 2);
  EXPECT_FALSE(cache.Get("b", -1, [] { return absl::UnavailableError("down"); }).ok());
  EXPECT_FALSE(cache.Get("b", -1, succeed).ok());
}

}  // namespace
}  // namespace jobtop
