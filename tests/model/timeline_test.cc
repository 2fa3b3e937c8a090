#include "model/timeline.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/messages.h"

namespace jobtop {
namespace {

constexpr double kEpochStart = 1'700'000'003;

TEST(TimelineTest, AMonthFitsAndKeepsItsTotalAndItsPeak) {
  constexpr int kMinutes = 30 * 24 * 60;
  v1::Timeline timeline;
  AddPeak(v1::QUANTITY_CPU, kEpochStart + 10, kEpochStart + 12, 64, timeline);
  for (int i = 0; i < kMinutes; ++i) {
    AddTotal(v1::QUANTITY_CPU, kEpochStart + 60 * i, kEpochStart + 60 * (i + 1), 120, timeline);
  }
  const std::vector<TimelinePoint> points = PointsOf(timeline, v1::QUANTITY_CPU);
  EXPECT_GT(points.size(), kMaxTimelineBuckets / 2);
  EXPECT_LE(points.size(), kMaxTimelineBuckets);
  for (const TimelinePoint& point : points) EXPECT_NEAR(point.mean, 2, 1e-6);
  EXPECT_EQ(points.front().peak, 64);
  EXPECT_NEAR(points.back().peak, 2, 1e-6);
  EXPECT_EQ(points.front().time, kEpochStart);
}

TEST(TimelineTest, NodesAddUpAndPartsFollowEachOther) {
  v1::Timeline brief;
  v1::Timeline lasting;
  AddTotal(v1::QUANTITY_MEMORY, 1000, 1004, 40, brief);
  AddPeak(v1::QUANTITY_MEMORY, 1001, 1001, 30, brief);
  AddTotal(v1::QUANTITY_MEMORY, 800, 1200, 400, lasting);
  AddPeak(v1::QUANTITY_MEMORY, 1002, 1002, 20, lasting);
  v1::Timeline nodes = brief;
  v1::Timeline parts = brief;
  AddOverNodes(lasting, nodes);
  AddOverTime(lasting, parts);
  const auto highest = [](const v1::Timeline& timeline) {
    return std::ranges::max(PointsOf(timeline, v1::QUANTITY_MEMORY), {}, &TimelinePoint::peak);
  };
  EXPECT_EQ(nodes.bucket_seconds(), 4);
  EXPECT_EQ(highest(nodes).time, 1000);
  EXPECT_EQ(highest(nodes).mean, 11);
  EXPECT_EQ(highest(nodes).peak, 50);
  EXPECT_EQ(highest(parts).peak, 30);
}

TEST(TimelineTest, NonsenseFromANodeAddsNothing) {
  for (const char* text :
       {"start_time: 5 end_time: 1e300 bucket_seconds: 1", "start_time: nan bucket_seconds: 1",
        "end_time: 9 bucket_seconds: 3",
        "end_time: 9 bucket_seconds: 1 series { quantity: QUANTITY_CPU totals: 1 }"}) {
    v1::Timeline total;
    AddOverNodes(FromText<v1::Timeline>(text), total);
    EXPECT_EQ(total.ByteSizeLong(), 0) << text;
  }
}

}  // namespace
}  // namespace jobtop
