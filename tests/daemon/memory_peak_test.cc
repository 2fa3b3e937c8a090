// What MemoryPeak makes of the evidence when no poll falls on the moment that matters.

#include "daemon/sampling/figures/memory_peak.h"

#include <gtest/gtest.h>

#include "common/units.h"
#include "daemon/sampling/discovery/cgroup_readings.h"
#include "daemon/sampling/memory_poll_schedule.h"

namespace jobtop {
namespace {

// Sizes here are in MiB.
class MemoryPeakTest : public testing::Test {
 protected:
  using MebibyteRange = std::pair<uint64_t, uint64_t>;

  void AddPoll(uint64_t used, uint64_t cache, std::optional<uint64_t> charged_peak) {
    MemoryPoll poll{.uptime = ++uptime_,
                    .used_bytes = used * kMiB,
                    .used_upper_bytes = used * kMiB,
                    .cache_bytes = cache * kMiB};
    if (charged_peak) poll.charged_peak_bytes = *charged_peak * kMiB;
    peak_.AddPoll(poll);
  }

  // A poll at the kernel's peak, whose levels explain only `used` of the charge.
  void AddPollInDoubt(uint64_t used, uint64_t charge) {
    peak_.AddPoll({.uptime = ++uptime_,
                   .used_bytes = used * kMiB,
                   .used_upper_bytes = charge * kMiB,
                   .charged_peak_bytes = charge * kMiB});
  }

  // A process that came and went.
  void Exit(uint64_t high_water, uint64_t faults, double from, double to) {
    MemoryBounds bounds = BoundsBetween(
        {}, {.high_water_bytes = high_water * kMiB, .faults = faults}, evidence_.huge_faults);
    bounds.from_uptime = from;
    bounds.to_uptime = to;
    evidence_.bounds_of_processes.push_back(bounds);
  }

  static uint64_t FaultsOf(uint64_t size) { return size * kMiB / PageBytes(); }

  MebibyteRange EndWindow() {
    peak_.BeginReadingProcesses();
    const MemoryPeak::Range range = peak_.EndWindow(std::exchange(evidence_, {}));
    return {range.bytes / kMiB, range.upper_bytes / kMiB};
  }

  MemoryPeak peak_;
  ProcessEvidence evidence_;
  double uptime_ = 100;
};

TEST_F(MemoryPeakTest, KernelsPeakShowsSpikesAtOnce) {
  for (int i = 0; i < 4; ++i) Exit(150, FaultsOf(150), 1, 2);
  AddPoll(0, 0, 600);
  EXPECT_EQ(EndWindow(), MebibyteRange(600, 600));
}

TEST_F(MemoryPeakTest, UnattributedShareOfTheKernelsPeakStaysInDoubtWhenFaultsLag) {
  AddPollInDoubt(590, 600);
  evidence_.unseen_faults = FaultsOf(585);
  EXPECT_EQ(EndWindow(), MebibyteRange(590, 600));
}

TEST_F(MemoryPeakTest, PollThatCatchesASpikeBeingFreedKeepsItsTop) {
  AddPoll(500, 0, 500);
  AddPollInDoubt(520, 600);
  AddPoll(0, 0, 600);
  EXPECT_EQ(EndWindow(), MebibyteRange(600, 600));
}

TEST_F(MemoryPeakTest, UnattributedChargeThatTurnsUpAsCacheWasNoMemory) {
  AddPollInDoubt(520, 600);
  AddPoll(520, 80, 600);
  EXPECT_EQ(EndWindow().first, 520);
}

TEST_F(MemoryPeakTest, WithoutItTheyLeaveDoubt) {
  for (int i = 0; i < 4; ++i) Exit(150, FaultsOf(150), 1, 2);
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow(), MebibyteRange(150, 600));
}

TEST_F(MemoryPeakTest, SpikesInTurnDoNotAddUp) {
  for (int i = 0; i < 4; ++i) Exit(150, FaultsOf(150), i, i + 0.9);
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow(), MebibyteRange(150, 150));
}

TEST_F(MemoryPeakTest, SpikeBelowAnOldPeakOfCacheAddsToWhatWasHeld) {
  evidence_.io.storage_write_bytes = 900 * kMiB;
  AddPoll(100, 900, 1000);
  EndWindow();
  Exit(300, FaultsOf(300), 1, 2);
  evidence_.steady_bytes = 100 * kMiB;
  AddPoll(100, 0, 1000);
  EXPECT_EQ(EndWindow(), MebibyteRange(400, 400));
}

TEST_F(MemoryPeakTest, FileThatCameAndWentIsNoSpike) {
  evidence_.io = {.write_bytes = 600 * kMiB, .storage_write_bytes = 600 * kMiB};
  AddPoll(0, 0, 600);
  EXPECT_EQ(EndWindow(), MebibyteRange(0, 0));
}

TEST_F(MemoryPeakTest, NorIsOneWhoseWriterLeftNoRecord) {
  AddPoll(0, 500, 500);
  AddPoll(0, 520, 600);
  AddPoll(0, 0, 600);
  EXPECT_EQ(EndWindow().first, 0);
}

TEST_F(MemoryPeakTest, MappedFileIsNoSpike) {
  Exit(600, FaultsOf(600) / 16, 1, 2);
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow().first, 0);
}

TEST_F(MemoryPeakTest, NorIsOneThatIsCopiedPieceByPiece) {
  Exit(440, FaultsOf(900), 1, 2);
  for (const uint64_t used : {40, 0, 35, 5, 40, 0}) AddPoll(used, 0, std::nullopt);
  EXPECT_EQ(EndWindow(), MebibyteRange(40, 440));
}

TEST_F(MemoryPeakTest, MarkThatTheChargeRulesOutProvesNothing) {
  Exit(440, FaultsOf(900), 1, 2);
  AddPoll(0, 100, 200);
  EXPECT_EQ(EndWindow(), MebibyteRange(100, 200));
}

TEST_F(MemoryPeakTest, WritesThatNobodyReadMayHaveFilledTmpfsBelowAnEarlierPeak) {
  AddPoll(0, 500, 500);
  AddPoll(0, 0, 500);
  EndWindow();
  evidence_.io = {.read_bytes = 50 * kMiB, .write_bytes = 150 * kMiB};
  AddPoll(0, 0, 500);
  EXPECT_EQ(EndWindow(), MebibyteRange(0, 100));
}

TEST_F(MemoryPeakTest, WritesAloneAreNoSignOfTmpfs) {
  evidence_.io = {.write_bytes = 1500 * kMiB};
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow(), MebibyteRange(0, 0));
}

TEST_F(MemoryPeakTest, StalePollDoesNotExplainAwayTheTopOfASpike) {
  Exit(300, FaultsOf(300), 1, 2);
  for (const uint64_t used : {295, 0, 146, 0}) AddPoll(used, 0, std::nullopt);
  EXPECT_EQ(EndWindow(), MebibyteRange(300, 300));
}

TEST_F(MemoryPeakTest, CacheThatRefillsTheLimitUnrecordedDoesNotHideTheTopOfASpike) {
  const auto poll_at_limit = [this](uint64_t used) {
    peak_.AddPoll({.uptime = ++uptime_,
                   .used_bytes = used * kMiB,
                   .used_upper_bytes = used * kMiB,
                   .cache_bytes = (500 - used) * kMiB,
                   .charged_peak_bytes = 500 * kMiB,
                   .limit_bytes = 500 * kMiB});
  };
  evidence_.io.storage_write_bytes = 500 * kMiB;
  poll_at_limit(0);
  EndWindow();
  poll_at_limit(290);
  poll_at_limit(0);
  evidence_.unseen_faults = FaultsOf(300);
  evidence_.may_lack_io = true;
  EXPECT_EQ(EndWindow(), MebibyteRange(290, 300));
}

TEST_F(MemoryPeakTest, SpikeThatEndsDuringASampleKeepsItsTop) {
  AddPoll(290, 0, std::nullopt);
  peak_.BeginReadingProcesses();
  AddPoll(0, 0, std::nullopt);
  peak_.EndWindow({.bounds_of_processes = {{.after_bytes = 290 * kMiB,
                                            .possible_bytes = 290 * kMiB,
                                            .faulted_bytes = 290 * kMiB}}});
  evidence_.bounds_of_processes = {{.before_bytes = 290 * kMiB, .possible_bytes = 290 * kMiB}};
  evidence_.unseen_faults = FaultsOf(10);
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow().second, 300);
}

TEST_F(MemoryPeakTest, HugePagesAreOne) {
  evidence_.huge_faults = 300;
  Exit(600, 300, 1, 2);
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow(), MebibyteRange(600, 600));
}

TEST_F(MemoryPeakTest, OthersHugePagesDoNotMakeAMappedFileMemory) {
  evidence_.huge_faults = 40;
  Exit(600, FaultsOf(600) / 16, 1, 2);
  AddPoll(0, 0, std::nullopt);
  EXPECT_EQ(EndWindow().first, 0);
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
  EXPECT_EQ(UnattributedBytes(without_leaves), 244 * kGiB);
}

TEST(MemoryPollScheduleTest, RestsWithTheJobAndKeepsToItsBudget) {
  const auto polls_in_an_hour = [](uint64_t growth) {
    MemoryPollSchedule schedule(1000);
    MemoryPollSchedule::Observation observation{.uptime = 1000, .must_poll_at_rest = false};
    int polls = 0;
    for (; observation.uptime < 4600; ++polls) {
      observation.used_bytes += growth;
      observation.uptime += schedule.NextWait(observation);
    }
    return polls;
  };
  EXPECT_LT(polls_in_an_hour(0), 400);
  EXPECT_NEAR(polls_in_an_hour(kGiB), 4000 + 10 * 3600, 10);
}

}  // namespace
}  // namespace jobtop
