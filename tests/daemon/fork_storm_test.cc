// What jobs keep and lose while one of them starts processes too fast for exit records.

#include <gmock/gmock.h>

#include "model/merge.h"
#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

// Job 1 storms, and job 2 is its neighbour. Each has a script whose pid is ten times its id.
class ForkStormTest : public testing::Test {
 protected:
  ForkStormTest() {
    for (const int job : {1, 2}) {
      node_.Set(10 * job, {});
      Write(job, "step_batch/user/cgroup.procs", absl::StrCat(10 * job));
      Write(job, "cpu.stat", "usage_usec 0");
    }
    node_.Tick();
  }

  void Write(int job, const std::string& file, const std::string& text) {
    node_.Write(absl::StrCat("cgroup/system.slice/slurmstepd.scope/job_", job, "/", file), text);
  }

  void Storm() {
    node_.AddBriefChildren(10, 3000, 0.0001);
    Write(1, "cpu.stat", "usage_usec 300000");
    node_.Tick();
  }

  void ConfineAndStorm() {
    Write(1, "cpuset.cpus", "0-1");
    Write(2, "cpuset.cpus", "2-3");
    Storm();
    ASSERT_EQ(node_.paused_cpus(), std::vector<uint32_t>({0, 1}));
  }

  v1::Part PartOf(int job) const {
    for (const v1::Part& part : node_.Parts()) {
      if (part.job_id() == absl::StrCat(job)) return part;
    }
    return {};
  }

  bool HasLostExits(int job) const { return HasGap(PartOf(job).provenance(), v1::GAP_EXITS_LOST); }

  uint64_t CountOf(int job, const std::string& name) const {
    const v1::Part part = PartOf(job);
    const auto row = std::ranges::find(part.commands(), name, &v1::Command::name);
    return row == part.commands().end() ? 0 : row->count();
  }

  FakeNode node_{{.exit_records = true}};
};

TEST_F(ForkStormTest, QuietNeighbourHasNoGapAndRecordsComeBack) {
  node_.SetForkCount(0);
  Storm();
  EXPECT_EQ(node_.paused_cpus(), std::vector<uint32_t>());
  for (int tick = 1; tick <= 5; ++tick) {
    node_.SetForkCount(uint64_t{20'000} * tick);
    node_.Set(10, {.waited_ticks = 200 * tick, .waited_faults = uint64_t{900'000} * tick});
    Write(1, "cpu.stat", absl::StrCat("usage_usec ", 2'000'000 * tick));
    node_.Set(20, {.cpu_ticks = 200 * tick});
    Write(2, "cpu.stat", absl::StrCat("usage_usec ", 2'000'000 * tick));
    node_.Tick();
    EXPECT_TRUE(node_.paused_cpus());
  }
  EXPECT_TRUE(HasLostExits(1));
  EXPECT_EQ(PartOf(1).usage().cpu_seconds(), 10);
  EXPECT_EQ(PartOf(1).provenance().commands(), v1::SOURCE_PROC);

  node_.Tick();
  EXPECT_FALSE(node_.paused_cpus());
  node_.AddBriefChildren(20, 7, 0.001);
  node_.Tick();
  EXPECT_EQ(CountOf(2, "brief"), 7);
  EXPECT_THAT(PartOf(2).provenance().gaps(), testing::IsEmpty());
  EXPECT_EQ(PartOf(2).provenance().commands(), v1::SOURCE_EXITS);
}

TEST_F(ForkStormTest, PauseEndsAfterAMinuteWhateverTheNodeDoes) {
  Storm();
  for (int i = 1; i < 30; ++i) node_.Tick();
  EXPECT_TRUE(node_.paused_cpus());
  node_.Tick();
  EXPECT_FALSE(node_.paused_cpus());
}

TEST_F(ForkStormTest, NeighbourWhoseChildWentUnrecordedSaysSo) {
  Storm();
  node_.Set(20, {.waited_faults = 50});
  node_.Tick();
  EXPECT_TRUE(HasLostExits(2));
}

TEST_F(ForkStormTest, NeighbourWithWorkThatOnlyItsCgroupSawSaysSo) {
  Storm();
  Write(2, "cpu.stat", "usage_usec 500000");
  node_.Tick();
  EXPECT_TRUE(HasLostExits(2));
}

TEST_F(ForkStormTest, JobWithoutACpuCgroupCannotRuleOutLosses) {
  node_.Set(30, {});
  Write(3, "step_batch/user/cgroup.procs", "30");
  node_.Tick();
  EXPECT_EQ(PartOf(3).provenance().cpu(), v1::SOURCE_EXITS);
  Storm();
  EXPECT_TRUE(HasLostExits(3));
  EXPECT_EQ(PartOf(3).provenance().cpu(), v1::SOURCE_PROC);
}

TEST_F(ForkStormTest, NeighbourOnOtherCpusKeepsItsNamesAndItsExitStatus) {
  ConfineAndStorm();
  node_.task_events().exits = {
      {.thread = 22, .parent = 21, .name = "inner", .process = 22, .ends_process = true},
      {.thread = 23, .parent = 20, .name = "worker", .process = 21},
      {.thread = 21, .parent = 20, .name = "outer", .process = 21, .ends_process = true}};
  node_.Tick();
  node_.task_events().exits = {{.thread = 20,
                                .name = "work",
                                .lifetime_seconds = node_.uptime() - 1000,
                                .wait_status = 3 << 8,
                                .process = 20,
                                .ends_process = true}};
  node_.Remove("proc/20");
  node_.Tick();
  EXPECT_EQ(CountOf(2, "inner"), 1);
  EXPECT_EQ(CountOf(2, "outer"), 1);
  EXPECT_EQ(CountOf(2, "worker"), 0);
  EXPECT_EQ(PartOf(2).script_exit().wait_status(), 3 << 8);
  EXPECT_FALSE(HasLostExits(2));
}

TEST_F(ForkStormTest, NeighboursShellThatEndsDuringASampleKeepsItsChild) {
  ConfineAndStorm();
  const int just_before_the_sample = static_cast<int>(100 * (node_.uptime() + 1.9));
  node_.Set(21, {.parent = 20, .name = "shell", .start_ticks = just_before_the_sample});
  Write(2, "step_batch/user/cgroup.procs", "20\n21");
  node_.task_events().exits = {
      {.thread = 22, .parent = 21, .cpu_seconds = 0.05, .process = 22, .ends_process = true},
      {.thread = 21, .parent = 20, .process = 21, .ends_process = true}};
  node_.task_events().exits[0].faults = 100;
  node_.Tick();
  node_.Remove("proc/21");
  Write(2, "step_batch/user/cgroup.procs", "20");
  node_.Set(20, {.waited_ticks = 5, .waited_faults = 100});
  node_.Tick();
  EXPECT_FALSE(HasLostExits(2));
}

TEST_F(ForkStormTest, OldKernelStillGivesTheNeighboursExitStatus) {
  ConfineAndStorm();
  node_.task_events().exits = {{.thread = 20,
                                .name = "work",
                                .lifetime_seconds = node_.uptime() - 1000,
                                .wait_status = 3 << 8}};
  node_.Remove("proc/20");
  node_.Tick();
  EXPECT_EQ(PartOf(2).script_exit().wait_status(), 3 << 8);
}

TEST_F(ForkStormTest, StormThatGoesOnPausesAllCpus) {
  ConfineAndStorm();
  Storm();
  EXPECT_EQ(node_.paused_cpus(), std::vector<uint32_t>());
}

TEST_F(ForkStormTest, OverflowMarksOnlyTheJobThatLostSomething) {
  node_.task_events().some_lost = true;
  node_.Set(10, {.waited_faults = 900'000});
  node_.Tick();
  node_.Tick();
  EXPECT_TRUE(HasLostExits(1));
  EXPECT_FALSE(HasLostExits(2));
}

TEST(StormGaugeTest, ParallelBuildPassesUntilItsRecordsExceedTheCpuBudget) {
  const auto storms_within_a_minute = [](size_t records_per_second) {
    StormGauge gauge;
    gauge.SetCpuBudget(0.05);
    std::vector<TaskExit> batch(records_per_second / 5, {.cpu_seconds = 0.1});
    for (size_t i = 0; i < batch.size(); i += 4) batch[i].cpu_seconds = 0.0005;  // The shells.
    for (int i = 0; i < 300; ++i) {
      if (gauge.ShowsStorm(batch, 1000 + 0.2 * i)) return true;
    }
    return false;
  };
  EXPECT_FALSE(storms_within_a_minute(4500));
  EXPECT_TRUE(storms_within_a_minute(7000));
}

TEST(StormGaugeTest, EndOfALargeJobIsNoStorm) {
  StormGauge gauge;
  gauge.SetCpuBudget(0.05);
  EXPECT_FALSE(gauge.ShowsStorm(std::vector<TaskExit>(40'000, {.lifetime_seconds = 600}), 1000));
}

}  // namespace
}  // namespace jobtop
