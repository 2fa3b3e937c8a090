// What is made of evidence when no look falls on the moment that matters.

#include "daemon/sampling/figures/memory_peak.h"

#include <gtest/gtest.h>

#include "common/units.h"
#include "daemon/sampling/discovery/cgroup_readings.h"
#include "daemon/sampling/look_schedule.h"

namespace jobtop {
namespace {

// Sizes here are in MiB.
class MemoryPeakTest : public testing::Test {
 protected:
  using MebibyteRange = std::pair<uint64_t, uint64_t>;

  void Look(uint64_t used, uint64_t cache, std::optional<uint64_t> charged_peak) {
    MemoryLook look{.uptime = ++uptime_,
                    .used_bytes = used * kMiB,
                    .used_upper_bytes = used * kMiB,
                    .cache_bytes = cache * kMiB};
    if (charged_peak) look.charged_peak_bytes = *charged_peak * kMiB;
    peak_.Look(look);
  }

  // A process that came and went.
  void Exit(uint64_t high_water, uint64_t faults, double from, double to) {
    MemoryBounds swing = SwingBetween({}, {.high_water_bytes = high_water * kMiB, .faults = faults},
                                      evidence_.huge_faults);
    swing.from_uptime = from;
    swing.to_uptime = to;
    evidence_.swings.push_back(swing);
  }

  static uint64_t FaultsOf(uint64_t size) { return size * kMiB / PageBytes(); }

  MebibyteRange Settle() {
    peak_.BeginReadingProcesses();
    const MemoryPeak::Range range = peak_.Settle(std::exchange(evidence_, {}));
    return {range.bytes / kMiB, range.upper_bytes / kMiB};
  }

  MemoryPeak peak_;
  ProcessEvidence evidence_;
  double uptime_ = 100;
};

TEST_F(MemoryPeakTest, KernelsPeakShowsSpikesAtOnce) {
  for (int i = 0; i < 4; ++i) Exit(150, FaultsOf(150), 1, 2);
  Look(0, 0, 600);
  EXPECT_EQ(Settle(), MebibyteRange(600, 600));
}

TEST_F(MemoryPeakTest, UnsortedPartOfTheKernelsPeakStaysInDoubtWhenFaultsLag) {
  peak_.Look({.uptime = ++uptime_,
              .used_bytes = 590 * kMiB,
              .used_upper_bytes = 600 * kMiB,
              .charged_peak_bytes = 600 * kMiB});
  Look(0, 0, 600);
  evidence_.unseen_faults = FaultsOf(585);
  EXPECT_EQ(Settle(), MebibyteRange(590, 600));
}

TEST_F(MemoryPeakTest, WithoutItTheyLeaveDoubt) {
  for (int i = 0; i < 4; ++i) Exit(150, FaultsOf(150), 1, 2);
  Look(0, 0, std::nullopt);
  EXPECT_EQ(Settle(), MebibyteRange(150, 600));
}

TEST_F(MemoryPeakTest, SpikesInTurnDoNotAddUp) {
  for (int i = 0; i < 4; ++i) Exit(150, FaultsOf(150), i, i + 0.9);
  Look(0, 0, std::nullopt);
  EXPECT_EQ(Settle(), MebibyteRange(150, 150));
}

TEST_F(MemoryPeakTest, SpikeBelowAnOldPeakOfCacheAddsToWhatWasHeld) {
  evidence_.io.storage_write_bytes = 900 * kMiB;
  Look(100, 900, 1000);
  Settle();
  Exit(300, FaultsOf(300), 1, 2);
  evidence_.steady_bytes = 100 * kMiB;
  Look(100, 0, 1000);
  EXPECT_EQ(Settle(), MebibyteRange(400, 400));
}

TEST_F(MemoryPeakTest, FileThatCameAndWentIsNoSpike) {
  evidence_.io = {.write_bytes = 600 * kMiB, .storage_write_bytes = 600 * kMiB};
  Look(0, 0, 600);
  EXPECT_EQ(Settle(), MebibyteRange(0, 0));
}

TEST_F(MemoryPeakTest, NorIsOneWhoseWriterLeftNoRecord) {
  Look(0, 500, 500);
  Look(0, 520, 600);
  Look(0, 0, 600);
  EXPECT_EQ(Settle().first, 0);
}

TEST_F(MemoryPeakTest, MappedFileIsNoSpike) {
  Exit(600, FaultsOf(600) / 16, 1, 2);
  Look(0, 0, std::nullopt);
  EXPECT_EQ(Settle().first, 0);
}

TEST_F(MemoryPeakTest, NorIsOneThatIsCopiedPieceByPiece) {
  Exit(440, FaultsOf(900), 1, 2);
  for (const uint64_t used : {40, 0, 35, 5, 40, 0}) Look(used, 0, std::nullopt);
  EXPECT_EQ(Settle(), MebibyteRange(40, 440));
}

TEST_F(MemoryPeakTest, MarkThatTheChargeRulesOutProvesNothing) {
  Exit(440, FaultsOf(900), 1, 2);
  Look(0, 100, 200);
  EXPECT_EQ(Settle(), MebibyteRange(100, 200));
}

TEST_F(MemoryPeakTest, WritesThatNobodyReadMayHaveFilledTmpfsBelowAnEarlierPeak) {
  Look(0, 500, 500);
  Look(0, 0, 500);
  Settle();
  evidence_.io = {.read_bytes = 50 * kMiB, .write_bytes = 150 * kMiB};
  Look(0, 0, 500);
  EXPECT_EQ(Settle(), MebibyteRange(0, 100));
}

TEST_F(MemoryPeakTest, WritesAloneAreNoSignOfTmpfs) {
  evidence_.io = {.write_bytes = 1500 * kMiB};
  Look(0, 0, std::nullopt);
  EXPECT_EQ(Settle(), MebibyteRange(0, 0));
}

TEST_F(MemoryPeakTest, StaleLookDoesNotExplainAwayTheTopOfASpike) {
  Exit(300, FaultsOf(300), 1, 2);
  for (const uint64_t used : {295, 0, 146, 0}) Look(used, 0, std::nullopt);
  EXPECT_EQ(Settle(), MebibyteRange(300, 300));
}

TEST_F(MemoryPeakTest, HugePagesAreOne) {
  evidence_.huge_faults = 300;
  Exit(600, 300, 1, 2);
  Look(0, 0, std::nullopt);
  EXPECT_EQ(Settle(), MebibyteRange(600, 600));
}

TEST_F(MemoryPeakTest, OthersHugePagesDoNotMakeAMappedFileMemory) {
  evidence_.huge_faults = 40;
  Exit(600, FaultsOf(600) / 16, 1, 2);
  Look(0, 0, std::nullopt);
  EXPECT_EQ(Settle().first, 0);
}

TEST(StaleLevelsTest, LeavesCorrectThemAndKeepWhatRemovedCgroupsLeft) {
  CgroupMemory memory{
      .levels = {.used_bytes = 163 * kGiB, .tmpfs_bytes = 100 * kGiB, .cache_bytes = 50 * kGiB},
      .charge = {.bytes = 457 * kGiB}};
  ASSERT_TRUE(IsStale(memory));
  CgroupMemory without_leaves = memory;
  CorrectLevels(MemoryLevels{.used_bytes = 307 * kGiB}, memory);
  EXPECT_EQ(memory.levels.used_bytes, 407 * kGiB);
  EXPECT_EQ(memory.levels.cache_bytes, 50 * kGiB);
  EXPECT_FALSE(IsStale(memory));
  CorrectLevels(std::nullopt, without_leaves);
  EXPECT_EQ(UnsortedBytes(without_leaves), 244 * kGiB);
}

TEST(LookScheduleTest, RestsWithTheJobAndKeepsToItsBudget) {
  const auto looks_in_an_hour = [](uint64_t growth) {
    LookSchedule schedule(1000);
    LookSchedule::Sight sight{.uptime = 1000, .kernel_keeps_peak = true};
    int looks = 0;
    for (; sight.uptime < 4600; ++looks) {
      sight.used_bytes += growth;
      sight.uptime += schedule.NextWait(sight);
    }
    return looks;
  };
  EXPECT_LT(looks_in_an_hour(0), 400);
  EXPECT_NEAR(looks_in_an_hour(kGiB), 4000 + 10 * 3600, 10);
}

}  // namespace
}  // namespace jobtop
