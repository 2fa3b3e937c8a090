#include "daemon/records/age_clock.h"

#include <gmock/gmock.h>

#include <random>

namespace jobtop {
namespace {

class AgeClockTest : public testing::Test {
 protected:
  static constexpr double kHour = 3600;
  static constexpr double kOneDay = 24 * kHour;
  static constexpr double kAge = 30 * kOneDay;
  static constexpr double kYears = 1000 * kOneDay;
  static constexpr double kStart = 1'800'000'000;

  // Lets time pass on both clocks, with the daemon running.
  void RunFor(double seconds) {
    now_.wall += seconds;
    now_.uptime += seconds;
    stored_ = clock_.Advance(stored_, now_);
  }

  void StepWallClock(double seconds) {
    now_.wall += seconds;
    RunFor(0);
  }

  // Starts a new daemon after a boot, with the wall clock that much further on.
  void RebootAfter(double seconds) {
    clock_ = AgeClock();
    now_.uptime = 20;
    StepWallClock(seconds);
  }

  double OldestKept() const { return clock_.OldestKeptTime(kAge); }

  AgeClock clock_;
  Instant now_{.wall = kStart, .uptime = 500};
  std::string stored_ = clock_.Advance("", now_);
};

TEST_F(AgeClockTest, AgreesWithARightClock) {
  for (int day = 0; day <= 70; ++day, RunFor(kOneDay)) {
    EXPECT_EQ(OldestKept(), now_.wall - kAge) << day;
    EXPECT_EQ(clock_.LagSeconds(kAge), 0);
  }
}

TEST_F(AgeClockTest, AJumpAheadMakesNothingOld) {
  StepWallClock(kYears);
  EXPECT_EQ(OldestKept(), kStart - kAge);
  EXPECT_EQ(clock_.LagSeconds(kAge), kYears);
  RunFor(kAge - kHour);
  EXPECT_EQ(OldestKept(), kStart - kHour);
}

TEST_F(AgeClockTest, AJumpWhileNoDaemonRunsMakesNothingOld) {
  RebootAfter(kYears);
  EXPECT_EQ(OldestKept(), kStart - kAge);
}

TEST_F(AgeClockTest, ADatabaseWithoutAStateStartsFromItsLastUse) {
  stored_ = AgeClock::StateAt(kStart - kOneDay);
  RebootAfter(kYears);
  EXPECT_EQ(OldestKept(), kStart - kOneDay - kAge);
}

TEST_F(AgeClockTest, AnOutageIsMadeUpForAfterOneAge) {
  RebootAfter(10 * kOneDay);
  EXPECT_EQ(clock_.LagSeconds(kAge), 10 * kOneDay);
  RunFor(kAge + kHour);
  EXPECT_EQ(clock_.LagSeconds(kAge), 0);
}

TEST_F(AgeClockTest, ACorrectedClockLeavesNoTrace) {
  for (const double error : {kYears, -kYears}) {
    RebootAfter(error);
    RunFor(300);
    EXPECT_LE(OldestKept(), now_.wall - error - kAge);
    StepWallClock(-error);
    EXPECT_EQ(OldestKept(), now_.wall - kAge) << error;
  }
}

TEST_F(AgeClockTest, RecordsWrittenWhileTheClockWasLongBehindGetTheirAge) {
  StepWallClock(-kYears);
  RunFor(2 * kHour);
  const double written = now_.wall;
  StepWallClock(kYears);
  RunFor(kAge - kHour);
  EXPECT_LT(OldestKept(), written);
  RunFor(2 * kHour);
  EXPECT_EQ(OldestKept(), now_.wall - kAge);
}

TEST_F(AgeClockTest, TwoDaemonsOnOneDatabaseDoNotMakeTimeRunFaster) {
  StepWallClock(kYears);
  AgeClock other;
  for (int hour = 0; hour < 240; ++hour) {
    stored_ = other.Advance(stored_, {.wall = now_.wall, .uptime = now_.uptime + 777});
    RunFor(kHour);
  }
  EXPECT_EQ(OldestKept(), kStart + 10 * kOneDay - kAge);
}

TEST_F(AgeClockTest, NoHistoryOfJumpsAheadAndRebootsDeletesARecordEarly) {
  std::mt19937 random(1);        // NOLINT(cert-msc*): a failure must be repeatable.
  std::vector<Instant> records;  // Each has the true time in place of an uptime.
  double true_time = 0;
  for (int step = 0; step < 2000; ++step) {
    const auto seconds = static_cast<double>(random() % 40'000);
    const uint32_t kind = random() % 10;
    if (kind == 0) StepWallClock(seconds * 1000);
    if (kind == 1) RebootAfter(seconds);
    if (kind > 1) RunFor(seconds);
    if (kind > 0) true_time += seconds;
    records.push_back({.wall = now_.wall, .uptime = true_time});
    const auto kept = std::ranges::lower_bound(records, OldestKept(), {}, &Instant::wall);
    if (kept != records.begin()) {
      ASSERT_GE(true_time - std::prev(kept)->uptime, kAge) << step;
    }
  }
  EXPECT_GT(OldestKept(), records[1500].wall) << "old records do go";
  EXPECT_LT(stored_.size(), 1500);
}

}  // namespace
}  // namespace jobtop
