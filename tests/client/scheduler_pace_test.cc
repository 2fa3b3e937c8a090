#include "client/live/scheduler_pace.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

using Situation = SchedulerPace::Situation;

int AsksInAnHour(Situation (*situation_at)(int second)) {
  SchedulerPace pace(0);
  int asks = 1;
  for (int second = 0; second < 3600; ++second) {
    pace.Observe(situation_at(second), second);
    if (second < pace.due_uptime()) continue;
    pace.NoteQuery(second);
    ++asks;
  }
  return asks;
}

TEST(SchedulerPaceTest, AsksOnceAMinuteHoweverAJobBehaves) {
  EXPECT_LE(AsksInAnHour([](int) { return Situation::kRunning; }), 60);
  EXPECT_LE(AsksInAnHour([](int) { return Situation::kChanging; }), 60);
  EXPECT_LE(AsksInAnHour([](int) { return Situation::kPending; }), 65);
  EXPECT_LE(AsksInAnHour([](int second) {
              return second % 4 < 2 ? Situation::kRunning : Situation::kInDoubt;
            }),
            60 + SchedulerPace::kBurst);
}

TEST(SchedulerPaceTest, AsksAtOnceWhenTheJobLeavesItsNodes) {
  SchedulerPace pace(0);
  pace.Observe(Situation::kInDoubt, 30);
  EXPECT_LT(pace.due_uptime(), 31);
}

}  // namespace
}  // namespace jobtop
