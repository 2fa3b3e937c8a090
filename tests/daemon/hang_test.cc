// When a node takes a job to have stalled, and which stacks it keeps.
#include <gmock/gmock.h>

#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "daemon/sampling/hang/limit_schedule.h"
#include "daemon/sampling/hang/stack_queue.h"
#include "daemon/sampling/hang/stack_trimming.h"
#include "daemon/sampling/hang/stall_detector.h"

namespace jobtop {
namespace {

// A profiled job of one rank, which spins in one call of MPI unless the test says otherwise.
class StallDetectorTest : public testing::Test {
 protected:
  static constexpr double kStart = 1000;

  // Samples the job every 2 s. `each` changes it before each sample.
  void Pass(
      int seconds, const std::function<void()>& each = [] {}) {
    for (int passed = 0; passed < seconds; passed += 2) {
      signs_.time = {.wall = signs_.time.wall + 2, .uptime = signs_.time.uptime + 2};
      signs_.usage.set_cpu_seconds(signs_.usage.cpu_seconds() + 2 * cpus_);
      each();
      detector_.Observe(signs_, /*hang_after_seconds=*/300);
      if (detector_.wants_burst()) detector_.AddBurst(signs_.time, !burst_finds_own_code_);
      if (!detector_.WantsLook(signs_.time.uptime)) continue;
      ++looks_;
      look_.time = signs_.time;
      look_.cpu_seconds = look_.processes[1].cpu_seconds = signs_.usage.cpu_seconds();
      detector_.AddLook(look_);
    }
  }

  void Work(int seconds) {
    Pass(seconds, [this] { signs_.own_code_uptime = signs_.time.uptime; });
  }
  void Write(uint64_t bytes) { signs_.usage.set_write_bytes(signs_.usage.write_bytes() + bytes); }
  bool has_stalled() const { return detector_.stalled_since_time().has_value(); }

  JobSigns signs_{.time = {.wall = kStart, .uptime = kStart}, .own_code_uptime = 0};
  JobLook look_{.processes = {{1, {.is_rank = true, .fingerprint = 7}}}};
  double cpus_ = 1;
  bool burst_finds_own_code_ = false;
  int looks_ = 0;
  StallDetector detector_{signs_.time};
};

TEST_F(StallDetectorTest, DeadlockWithAHeartbeatStallsAfterTheSetTime) {
  Work(100);
  EXPECT_EQ(looks_, 0);
  Pass(298, [this] { Write(200); });
  EXPECT_FALSE(has_stalled());
  Pass(6);
  EXPECT_THAT(detector_.stalled_since_time(), testing::Optional(testing::DoubleNear(1100, 2)));
  EXPECT_TRUE(detector_.spins_in_stall());
  Pass(86400);
  EXPECT_TRUE(has_stalled());
  EXPECT_LT(looks_, 60);
}

TEST_F(StallDetectorTest, GpusThatAllSpinAreAHangWhateverTheCpusDo) {
  signs_.gpus_spin = true;
  Pass(310, [this] {
    signs_.own_code_uptime = signs_.time.uptime;
    look_.processes[1].fingerprint = static_cast<uint64_t>(signs_.time.uptime);
  });
  EXPECT_TRUE(has_stalled());
  EXPECT_TRUE(detector_.gpus_spin_in_stall());
}

TEST_F(StallDetectorTest, RemembersThatAQuietJobsStacksChanged) {
  cpus_ = 0;
  Pass(310);
  EXPECT_FALSE(detector_.last_move_time().has_value());
  Pass(600, [this] { look_.processes[1].fingerprint = static_cast<uint64_t>(signs_.time.uptime); });
  EXPECT_GT(detector_.last_move_time(), kStart + 310);
}

TEST_F(StallDetectorTest, RealIoAndGpuWorkAreProgress) {
  Pass(1000, [this] { Write(100'000); });
  signs_.gpu_is_busy = true;
  Pass(1000);
  EXPECT_EQ(looks_, 0);
}

TEST_F(StallDetectorTest, BusyJobWithoutAProfileIsNeverSuspect) {
  signs_.own_code_uptime.reset();
  Pass(1000);
  EXPECT_EQ(looks_, 0);
  cpus_ = 0;
  Pass(310);
  EXPECT_TRUE(has_stalled());
}

TEST_F(StallDetectorTest, JobThatMovesBetweenLooksIsLookedAtSeldomAndCaughtWhenItStops) {
  Pass(7200, [this] {
    look_.processes[1].fingerprint = static_cast<uint64_t>(signs_.time.uptime);
    ASSERT_FALSE(has_stalled());
  });
  EXPECT_LT(looks_, 16);
  Pass(1300);
  EXPECT_GE(detector_.stalled_since_time(), kStart + 7200);
}

TEST_F(StallDetectorTest, EachOtherSignOfLifeKeepsAJobFromStalling) {
  Pass(2000, [this] { look_.processes[1].faults += 5000; });
  EXPECT_FALSE(has_stalled());
  burst_finds_own_code_ = true;
  Pass(2000);
  EXPECT_FALSE(has_stalled());
  burst_finds_own_code_ = false;
  look_.may_wait_for_gpu = true;
  Pass(2000);
  EXPECT_FALSE(has_stalled());
  look_.may_wait_for_gpu = false;
  look_.processes[1].fingerprint.reset();
  Pass(2000);
  EXPECT_FALSE(has_stalled());
}

TEST_F(StallDetectorTest, IdleJobThatRunsCommandsOrIsSuspendedHasNotStalled) {
  cpus_ = 0;
  Pass(2000, [this] { ++signs_.ended_processes; });
  look_.has_stopped_process = true;
  Pass(2000);
  EXPECT_FALSE(has_stalled());
}

TEST_F(StallDetectorTest, IdleJobWhoseStacksAreUnknownHasNotStalled) {
  cpus_ = 0;
  look_.processes[1].fingerprint.reset();
  Pass(2000);
  EXPECT_FALSE(has_stalled());
}

TEST_F(StallDetectorTest, IdleJobThatWakesDidNotSpin) {
  cpus_ = 0;
  Pass(400);
  cpus_ = 1;
  Work(4);
  EXPECT_TRUE(has_stalled());
  EXPECT_FALSE(detector_.spins_in_stall());
}

TEST_F(StallDetectorTest, StallOutlastsAKillButNotWork) {
  Pass(400);
  Pass(4, [this] { Write(1'000'000); });
  Pass(30);
  EXPECT_EQ(detector_.stalled_since_time(), kStart);
  Work(16);
  EXPECT_FALSE(has_stalled());
}

TEST_F(StallDetectorTest, StallSurvivesARestartUnlessTheJobWorkedMeanwhile) {
  Pass(400);
  v1::Part part;
  part.set_end_time(signs_.time.wall);
  *part.mutable_usage() = signs_.usage;
  part.mutable_progress()->set_stalled_since_time(kStart);
  for (const bool has_worked : {false, true}) {
    detector_ = StallDetector(signs_.time);
    detector_.Restore(part);
    Write(has_worked ? 1'000'000 : 0);
    Pass(60);
    EXPECT_EQ(has_stalled(), !has_worked);
  }
}

// Returns the ages at which a job's stacks are taken.
std::vector<int> AgesOfTakings(std::optional<double> limit, int last_age) {
  LimitSchedule schedule;
  std::vector<int> ages;
  for (int age = 0; age <= last_age; ++age) {
    const std::optional<double> due =
        schedule.DueLimit({.now = 1.0 * age, .start = 0, .limit = limit});
    if (!due) continue;
    schedule.NoteTaken(*due);
    ages.push_back(age);
  }
  return ages;
}

TEST(LimitScheduleTest, StacksAreTakenOnceBeforeAKnownLimit) {
  EXPECT_THAT(AgesOfTakings(60, 100), testing::ElementsAre(50));
  EXPECT_THAT(AgesOfTakings(7000, 7100), testing::ElementsAre(6970));
}

TEST(LimitScheduleTest, RoundAgesStandInForALimitThatIsUnknownOrWasRaised) {
  EXPECT_THAT(AgesOfTakings(std::nullopt, 3600),
              testing::ElementsAre(540, 840, 1140, 1740, 2640, 3540));
  EXPECT_THAT(AgesOfTakings(3600, 11000), testing::ElementsAre(3570, 5340, 7140, 10740));
}

TEST(LimitScheduleTest, StacksAreOfUseOnlyIfTheJobEndsAtTheLimit) {
  LimitSchedule schedule;
  schedule.Restore(3570, {.start = 0, .limit = 3600});
  EXPECT_FALSE(schedule.MayHaveTimedOut(3590));
  EXPECT_TRUE(schedule.MayHaveTimedOut(3630));
  EXPECT_FALSE(schedule.HasOutlivedLimit(3660));
  EXPECT_TRUE(schedule.HasOutlivedLimit(4000));
}

TEST(StackTrimmingTest, KeptStacksAreSmallAndHoldTheRanksMainThreads) {
  v1::Stacks stacks;
  for (uint32_t i = 0; i < 200; ++i) {
    v1::StackGroup& group = *stacks.add_groups();
    group.set_count(i == 199 ? 100 : 1);
    group.set_main_threads(i >= 100);
    group.mutable_ranks()->set_group("0");
    for (int depth = 0; depth < 60; ++depth)
      group.add_frames()->set_function(absl::StrCat(i, std::string(1000, 'f')));
  }
  const v1::Stacks kept = TrimmedForKeeping(stacks, v1::STACK_REASON_HANG);
  EXPECT_LE(kept.ByteSizeLong(), kMaxKeptStackBytes);
  ASSERT_EQ(kept.groups_size(), 2);
  EXPECT_TRUE(kept.groups(0).main_threads());
  EXPECT_EQ(kept.groups(1).count(), 100);
  EXPECT_EQ(kept.omitted_threads(), 198);
}

TEST(StackQueueTest, JobsTakeTurnsAndThoseNearTheirLimitGoFirst) {
  absl::Notification has_begun;
  absl::Notification may_go_on;
  absl::Notification has_finished;
  std::string taken;
  StackQueue queue([&](const PartRecord& record) {
    taken += record.part.job_id();
    if (record.part.job_id() == "a") has_begun.Notify();
    may_go_on.WaitForNotification();
    if (record.part.job_id() == "c") has_finished.Notify();
    return TakenStacks();
  });
  const auto add = [&queue](const char* job_id, bool is_urgent) {
    auto record = std::make_shared<PartRecord>();
    record->part.set_job_id(job_id);
    return queue.Add(record, is_urgent);
  };
  std::vector orders = {add("a", false)};
  has_begun.WaitForNotification();
  add("b", false);
  orders.push_back(add("c", false));
  orders.push_back(add("d", true));
  may_go_on.Notify();
  has_finished.WaitForNotification();
  EXPECT_EQ(taken, "adc");
}

}  // namespace
}  // namespace jobtop
