#include "model/trends.h"

#include <gmock/gmock.h>

#include "model/timeline.h"

namespace jobtop {
namespace {

v1::Timeline MemoryOverTime(double (*level_at)(int second)) {
  v1::Timeline timeline;
  for (int second = 1; second <= 1000; ++second)
    AddPeak(v1::QUANTITY_MEMORY, 1023 + second, 1024 + second, level_at(second), timeline);
  return timeline;
}

TEST(TrendsTest, SteadyGrowthGivesTheTimeToTheLimit) {
  EXPECT_THAT(SecondsUntilMemoryLimit(
                  RecentGrowth(MemoryOverTime([](int second) { return 1.0 * second; })), 3000),
              testing::Optional(testing::DoubleNear(2000, 50)));
}

TEST(TrendsTest, StepsPlateausAndSawteethAreNoGrowth) {
  EXPECT_FALSE(SecondsUntilMemoryLimit(
      RecentGrowth(MemoryOverTime([](int second) { return second < 800 ? 100.0 : 2000; })), 3000));
  EXPECT_FALSE(SecondsUntilMemoryLimit(
      RecentGrowth(MemoryOverTime([](int second) { return std::min(2.0 * second, 1400.0); })),
      3000));
  EXPECT_FALSE(SecondsUntilMemoryLimit(
      RecentGrowth(MemoryOverTime([](int second) { return 20.0 * (second % 100); })), 3000));
}

v1::Timeline WritesUntil(int last_second, int pause) {
  v1::Timeline timeline;
  AddTotal(v1::QUANTITY_READ, 1024, 1024 + 8000, 0, timeline);
  for (int second = 0; second <= last_second; second += pause)
    AddTotal(v1::QUANTITY_WRITE, 1024 + second, 1025 + second, 1e6, timeline);
  return timeline;
}

TEST(TrendsTest, OnlyALongBreakInRegularIoIsAStall) {
  EXPECT_THAT(StalledSince(WritesUntil(3000, 300)),
              testing::Optional(testing::DoubleNear(4024, 64)));
  EXPECT_FALSE(StalledSince(WritesUntil(7500, 300)));
  EXPECT_FALSE(StalledSince(WritesUntil(4000, 2000)));
  EXPECT_FALSE(StalledSince(WritesUntil(100, 1))) << "it read its input and now computes";
}

}  // namespace
}  // namespace jobtop
