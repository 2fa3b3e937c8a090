// A job whose cgroup is removed before the sampler can read it a last time.
#include <gmock/gmock.h>

#include <csignal>

#include "common/units.h"
#include "model/merge.h"
#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

class MissedEndTest : public testing::Test {
 protected:
  MissedEndTest() {
    node_.Set(100, {});
    node_.Write(job_ + "/step_0/user/cgroup.procs", "100");
    node_.Write(job_ + "/cpu.stat", "usage_usec 1000000");
    node_.Write(job_ + "/memory.stat", "anon 0\nfile 0");
    node_.Write(job_ + "/memory.current", "0");
    node_.Write(job_ + "/memory.peak", "0");
    node_.Tick();
  }

  v1::Part End() {
    node_.task_events().exits.push_back(exit_);
    node_.Remove("proc/100");
    node_.Remove(job_);
    node_.Tick();
    return node_.OnlyPart();
  }

  bool EndsUnseen() { return HasGap(End().provenance(), v1::GAP_END_UNSEEN); }

  const std::string job_ = "cgroup/system.slice/slurmstepd.scope/job_7";
  FakeNode node_{{.exit_records = true}};
  TaskExit exit_{
      .thread = 100, .name = "solver", .cpu_seconds = 2.5, .process = 100, .ends_process = true};
};

TEST_F(MissedEndTest, ExitRecordsCompleteTheCpuTime) {
  const v1::Part part = End();
  EXPECT_DOUBLE_EQ(part.usage().cpu_seconds(), 2.5);
  EXPECT_THAT(part.provenance().gaps(), testing::IsEmpty());
}

TEST_F(MissedEndTest, AnEarlierPeakChargeDoesNotCapALastSpike) {
  node_.Write(job_ + "/memory.stat", absl::StrCat("anon ", 10 * kMiB, "\nfile 0"));
  node_.Write(job_ + "/memory.current", absl::StrCat(10 * kMiB));
  node_.Write(job_ + "/memory.peak", absl::StrCat(10 * kMiB));
  node_.Pass(0.5);
  node_.ServeEvents();
  ASSERT_EQ(node_.OnlyPart().activity().memory_used_bytes(), 10 * kMiB);
  exit_.high_water_bytes = 500 * kMiB;
  exit_.faults = exit_.high_water_bytes / PageBytes();
  const v1::Part part = End();
  EXPECT_EQ(part.usage().memory_peak_bytes(), 500 * kMiB);
  EXPECT_GE(part.usage().memory_need_bytes(), 500 * kMiB);
  EXPECT_THAT(part.provenance().gaps(), testing::IsEmpty());
}

TEST_F(MissedEndTest, LastWritesMayHaveFilledTmpfs) {
  exit_.io = {.read_bytes = 100 * kMiB, .write_bytes = 100 * kMiB};
  EXPECT_TRUE(EndsUnseen());
}

TEST_F(MissedEndTest, LastWritesToStorageDoNotMatter) {
  exit_.io = {.write_bytes = 100 * kMiB, .storage_write_bytes = 100 * kMiB};
  EXPECT_FALSE(EndsUnseen());
}

TEST_F(MissedEndTest, AProcessWithoutARecordIsUnseen) {
  exit_.thread = exit_.process = 999;
  EXPECT_TRUE(EndsUnseen());
}

TEST_F(MissedEndTest, CpuTimeAloneIsNotTheLastReading) {
  node_.Write(job_ + "/memory.stat", "");
  node_.Remove(job_ + "/step_0");
  node_.Remove("proc/100");
  exit_.wait_status = SIGKILL;
  node_.task_events().exits.push_back(exit_);
  node_.ServeEvents();
  node_.Remove(job_);
  node_.Tick();
  EXPECT_TRUE(HasGap(node_.OnlyPart().provenance(), v1::GAP_END_UNSEEN));
}

TEST_F(MissedEndTest, CpuCgroupCanGoLongBeforeTheJobEnds) {
  node_.task_events().exits.push_back(exit_);
  node_.Remove("proc/100");
  node_.Remove(job_ + "/step_0");
  node_.Write(job_ + "/cpu.stat", "");
  for (int i = 0; i < 4; ++i) node_.Tick();
  node_.Remove(job_);
  node_.Tick();
  const v1::Part part = node_.OnlyPart();
  EXPECT_TRUE(part.closed());
  EXPECT_DOUBLE_EQ(part.usage().cpu_seconds(), 2.5);
  EXPECT_THAT(part.provenance().gaps(), testing::IsEmpty());
}

TEST_F(MissedEndTest, AHoldUpAfterTheCpuCgroupHasGoneHidesTheEnd) {
  node_.task_events().exits.push_back(exit_);
  node_.Remove("proc/100");
  node_.Remove(job_ + "/step_0");
  node_.Write(job_ + "/cpu.stat", "");
  node_.Tick();
  node_.Pass(60);
  node_.Remove(job_);
  node_.Tick();
  EXPECT_TRUE(HasGap(node_.OnlyPart().provenance(), v1::GAP_END_UNSEEN));
}

TEST(MissedStepTest, ExitRecordsCompleteAStepBeforeTheLast) {
  const std::string freezer = "cgroup/freezer/slurm/uid_1000/job_7";
  const std::string cpuacct = "cgroup/cpuacct/slurm/uid_1000/job_7";
  FakeNode node({.exit_records = true});
  const auto start_step = [&](pid_t pid) {
    node.Set(pid, {.start_ticks = static_cast<int>(100 * node.uptime())});
    node.Write(freezer + "/step_0/cgroup.procs", absl::StrCat(pid));
    node.Write(cpuacct + "/cpuacct.usage", "1000000000");
    node.Tick();
  };
  const auto end_step = [&](pid_t pid, double cpu_seconds) {
    node.task_events().exits.push_back(
        {.thread = pid, .cpu_seconds = cpu_seconds, .process = pid, .ends_process = true});
    node.Remove(absl::StrCat("proc/", pid));
    node.Remove(freezer + "/step_0");
  };
  start_step(100);
  end_step(100, 2.5);
  node.Remove(cpuacct);
  node.Tick();

  // This step's cgroup is read in time.
  start_step(101);
  end_step(101, 1);
  node.Tick();
  node.Remove(cpuacct);
  node.Remove(freezer);
  node.Tick();
  EXPECT_DOUBLE_EQ(node.OnlyPart().usage().cpu_seconds(), 3.5);
}

TEST_F(MissedEndTest, AKillThatLaterReadingsSettledDoesNotMatter) {
  node_.AddBriefChildren(100, 1, 0);
  node_.task_events().exits.back().wait_status = SIGKILL;
  for (int i = 0; i < 3; ++i) node_.Tick();
  EXPECT_FALSE(EndsUnseen());
}

TEST_F(MissedEndTest, AKillMayHaveBeenForMemory) {
  exit_.wait_status = SIGKILL;
  EXPECT_TRUE(EndsUnseen());
}

TEST_F(MissedEndTest, AStepThatNoSampleSawIsUnseen) {
  node_.Write(job_ + "/step_1/user/cgroup.procs", "200");
  EXPECT_TRUE(EndsUnseen());
}

TEST_F(MissedEndTest, ASamplerThatWasHeldUpDoesNotKnowWhenTheEndWas) {
  node_.Pass(60);
  EXPECT_TRUE(EndsUnseen());
}

TEST_F(MissedEndTest, LostRecordsCoverNothing) {
  node_.task_events().some_lost = true;
  EXPECT_TRUE(EndsUnseen());
}

}  // namespace
}  // namespace jobtop
