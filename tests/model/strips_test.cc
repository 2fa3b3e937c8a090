#include "model/strips.h"

#include <gmock/gmock.h>

#include "model/outliers.h"
#include "model/timeline.h"
#include "model/timeline_digest.h"

namespace jobtop {
namespace {

// Four CPUs are busy from 1024 to 1152, and three of them only wait in the second half. Memory has
// one spike.
v1::Timeline HalfWaitingTimeline() {
  v1::Timeline timeline;
  AddTotal(v1::QUANTITY_CPU, 1024, 1152, 4 * 128, timeline);
  AddTotal(v1::QUANTITY_WAITING, 1088, 1152, 3 * 64, timeline);
  AddPeak(v1::QUANTITY_MEMORY, 1024, 1152, 100, timeline);
  AddPeak(v1::QUANTITY_MEMORY, 1100.5, 1100.5, 1000, timeline);
  return timeline;
}

auto LevelNear(double level, double error) {
  return testing::Optional(testing::DoubleNear(level, error));
}

TEST(StripsTest, DigestShowsWhatTheTimelineDoes) {
  v1::RunNode whole;
  *whole.mutable_timeline() = HalfWaitingTimeline();
  v1::RunNode digested;
  *digested.mutable_timeline_digest() = DigestOf(whole.timeline(), nullptr);
  const TimeGrid grid{.start_time = 960, .end_time = 1216, .count = 4};
  for (const v1::RunNode& node : {whole, digested}) {
    EXPECT_THAT(
        StripOf(node, StripKind::kWorking, grid),
        testing::ElementsAre(std::nullopt, LevelNear(4, 0.02), LevelNear(1, 0.02), std::nullopt));
    EXPECT_THAT(
        StripOf(node, StripKind::kMemory, grid),
        testing::ElementsAre(std::nullopt, LevelNear(100, 4), LevelNear(1000, 4), std::nullopt));
  }
}

TEST(OutliersTest, OnlyWhatIsFarAndMattersCounts) {
  EXPECT_THAT(FindOutliers({100, 101, 99, 100, 102, 500, 10}).indices, testing::ElementsAre(5, 6));
  EXPECT_THAT(FindOutliers({100, 100, 100, 100, 120}).indices, testing::IsEmpty());
  EXPECT_THAT(FindOutliers({10, 50, 100, 200, 400}).indices, testing::IsEmpty());
  EXPECT_EQ(FindOutliers({1, 3}).median, 2);
  EXPECT_THAT(FindOutliers({100, 100, 100, 900}).indices, testing::IsEmpty());
}

}  // namespace
}  // namespace jobtop
