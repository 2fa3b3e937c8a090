#include "daemon/sampling/processes/process_lifecycle.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

TEST(ProcessLifecycleTest, EveryOrderOfEventsEndsFinished) {
  using State = ProcessLifecycle::State;
  ProcessLifecycle counted_first;
  counted_first.ReceiveExit({.pid = 7});
  EXPECT_EQ(counted_first.state(), State::kExited);
  ProcessLifecycle reaped = counted_first;
  EXPECT_TRUE(counted_first.TakeExit());
  EXPECT_EQ(counted_first.state(), State::kZombie);
  counted_first.MarkGone();
  EXPECT_EQ(counted_first.state(), State::kFinished);

  reaped.MarkGone();
  ProcessLifecycle gone_first;
  gone_first.MarkGone();
  EXPECT_EQ(gone_first.state(), State::kVanished);
  gone_first.ReceiveExit({.pid = 7});
  for (ProcessLifecycle* each : {&reaped, &gone_first}) {
    EXPECT_EQ(each->state(), State::kReaped);
    EXPECT_EQ(each->TakeExit().value_or(ProcessExit()).pid, 7);
    EXPECT_EQ(each->state(), State::kFinished);
  }
}

TEST(ProcessLifecycleTest, OnlyOneExitRecordIsEverCounted) {
  ProcessLifecycle lifecycle;
  EXPECT_FALSE(lifecycle.TakeExit());
  lifecycle.ReceiveExit({.pid = 7});
  lifecycle.ReceiveExit({.pid = 8});
  EXPECT_EQ(lifecycle.TakeExit().value_or(ProcessExit()).pid, 7);
  lifecycle.ReceiveExit({.pid = 9});
  EXPECT_FALSE(lifecycle.TakeExit());
}

}  // namespace
}  // namespace jobtop
