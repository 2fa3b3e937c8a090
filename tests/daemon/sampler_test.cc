#include <gmock/gmock.h>

#include "model/merge.h"
#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

class SamplerTest : public testing::Test {
 protected:
  const std::string v2_ = "cgroup/system.slice/slurmstepd.scope/job_7";
  const std::string freezer_ = "cgroup/freezer/slurm/uid_1000/job_7";
  const std::string cpuacct_ = "cgroup/cpuacct/slurm/uid_1000/job_7";
  const std::string memory_ = "cgroup/memory/slurm/uid_1000/job_7";
  FakeNode node_;
};

TEST_F(SamplerTest, RateIsOverTheLastInterval) {
  node_.Write(v2_ + "/cpu.stat", "usage_usec 0");
  node_.ServeEvents();
  node_.Write(v2_ + "/cpu.stat", "usage_usec 4000000");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().activity().cpu_percent(), 200);
  node_.Write(v2_ + "/cpu.stat", "usage_usec 5000000");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().activity().cpu_percent(), 50);
}

TEST_F(SamplerTest, JobCanStartDuringASlowSearch) {
  node_.DuringNextSearch([this](FoundJob& job) {
    job.start_uptime = node_.uptime() + 3;
    node_.Pass(5);
  });
  node_.Write(v2_ + "/cpu.stat", "usage_usec 0");
  node_.ServeEvents();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().start_time(), 1'700'000'003);
}

TEST_F(SamplerTest, SlowSearchDoesNotDelayTheStartOfACgroup) {
  node_.DuringNextSearch([this](FoundJob& /*job*/) { node_.Pass(5); });
  node_.Write(v2_ + "/cpu.stat", "usage_usec 0");
  node_.ServeEvents();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().start_time(), 1'700'000'000);
}

TEST_F(SamplerTest, AttemptsThatOneSearchTellsApartDoNotOverlap) {
  node_.Write(v2_ + "/cpu.stat", "usage_usec 0");
  node_.Tick();
  node_.SetAside(v2_);
  node_.Write(v2_ + "/cpu.stat", "usage_usec 0");
  node_.DuringNextSearch([this](FoundJob& /*job*/) { node_.Pass(1); });
  node_.Tick();
  const std::vector<v1::Part> parts = node_.Parts();
  ASSERT_EQ(parts.size(), 2);
  EXPECT_TRUE(parts[0].closed());
  EXPECT_LT(parts[0].end_time(), parts[1].start_time());
}

TEST_F(SamplerTest, ReadsTotalsWhenAStepGoes) {
  node_.Set(100, {});
  node_.Write(v2_ + "/step_0/user/cgroup.procs", "100");
  node_.Write(v2_ + "/cpu.stat", "usage_usec 1000000");
  node_.Tick();
  node_.Write(v2_ + "/cpu.stat", "usage_usec 2500000");
  node_.Remove(v2_ + "/step_0");
  node_.ServeEvents();
  node_.Remove(v2_);
  node_.ServeEvents();
  const v1::Part part = node_.OnlyPart();
  EXPECT_TRUE(part.closed());
  EXPECT_DOUBLE_EQ(part.usage().cpu_seconds(), 2.5);
  EXPECT_THAT(part.provenance().gaps(), testing::IsEmpty());
  EXPECT_FALSE(part.has_activity());
}

TEST_F(SamplerTest, SaysWhenTheEndWasNotSeen) {
  node_.Set(100, {});
  node_.Write(v2_ + "/step_0/user/cgroup.procs", "100");
  node_.Write(v2_ + "/cpu.stat", "usage_usec 9000000");
  node_.Tick();
  node_.Remove(v2_);
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 9);
  EXPECT_TRUE(HasGap(node_.OnlyPart().provenance(), v1::GAP_END_UNSEEN));
}

TEST_F(SamplerTest, EndIsSeenWhenATickFindsTheLastTaskOver) {
  node_.Set(100, {});
  node_.Write(v2_ + "/step_0/user/cgroup.procs", "100");
  node_.Write(v2_ + "/cpu.stat", "usage_usec 1000000");
  node_.Tick();
  node_.Set(100, {.state = 'Z'});
  node_.Tick();
  node_.Write(v2_ + "/cpu.stat", "usage_usec 1500000");
  node_.Pass(0.02);
  node_.ServeEvents();
  node_.Remove(v2_);
  node_.ServeEvents();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 1.5);
  EXPECT_THAT(node_.OnlyPart().provenance().gaps(), testing::IsEmpty());
}

TEST_F(SamplerTest, CounterOfARecreatedHierarchyAddsUp) {
  node_.Write(freezer_ + "/cgroup.procs", "");
  node_.Write(cpuacct_ + "/cpuacct.usage", "3000000000");
  node_.Tick();
  node_.Remove(cpuacct_);
  node_.Tick();
  node_.Write(cpuacct_ + "/cpuacct.usage", "4000000000");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 7);
}

TEST_F(SamplerTest, ClosesAJobThatLeftOneCgroupBehind) {
  node_.Write(freezer_ + "/cgroup.procs", "");
  node_.Write(memory_ + "/cgroup.procs", "");
  node_.Tick();
  node_.Remove(freezer_);
  for (int i = 0; i < 10; ++i) node_.Tick();
  const v1::Part part = node_.OnlyPart();
  EXPECT_TRUE(part.closed());
  EXPECT_LE(part.end_time() - part.start_time(), FakeNode::kInterval);
}

TEST_F(SamplerTest, OomKillsOnV1OutliveTheirStep) {
  node_.Write(memory_ + "/memory.oom_control", "oom_kill 0");
  node_.Write(memory_ + "/step_0/task_0/memory.oom_control", "oom_kill_disable 0\noom_kill 2");
  node_.Tick();
  node_.Remove(memory_ + "/step_0");
  node_.Write(memory_ + "/step_1/task_0/memory.oom_control", "oom_kill 1");
  node_.Tick();
  EXPECT_EQ(node_.OnlyPart().usage().oom_kills(), 3);
}

TEST_F(SamplerTest, FaultsOfARemovedTaskDoNotCountAgainInItsStep) {
  const std::string stat = "anon 4096\nfile 0\npgfault 100000";
  node_.Write(v2_ + "/memory.stat", "anon 4096\nfile 0\npgfault 0");
  node_.Write(v2_ + "/step_0/memory.stat", stat);
  node_.Write(v2_ + "/step_0/task_0/memory.stat", stat);
  node_.Write(v2_ + "/step_0/task_1/cgroup.procs", "100");
  node_.Set(100, {.faults = 100'000, .anonymous_kib = 4, .high_water_kib = 4});
  node_.Tick();
  node_.Remove(v2_ + "/step_0/task_1");
  node_.ServeEvents();
  node_.Remove(v2_ + "/step_0/task_0");
  node_.Tick();
  EXPECT_EQ(node_.OnlyPart().usage().memory_peak_upper_bytes(), 4096);
}

TEST_F(SamplerTest, LevelsThatLagALittleAtASampleDoNotLowerTheNextPeak) {
  const auto hold = [this](uint64_t shown_mib, uint64_t mib, uint64_t high_water_mib) {
    node_.Write(v2_ + "/memory.stat", absl::StrCat("anon ", shown_mib << 20U, "\nfile 0"));
    node_.Write(v2_ + "/memory.current", absl::StrCat(mib << 20U));
    node_.Set(100, {.faults = (high_water_mib << 20U) / PageBytes(),
                    .anonymous_kib = mib << 10U,
                    .high_water_kib = high_water_mib << 10U});
    node_.Tick();
  };
  node_.Write(v2_ + "/cgroup.procs", "100");
  hold(96, 100, 100);
  hold(0, 0, 300);
  EXPECT_EQ(node_.OnlyPart().usage().memory_peak_upper_bytes(), 300U << 20U);
}

TEST_F(SamplerTest, OwnerIsWhomTheSchedulerStartedTheTaskAs) {
  node_.Set(50, {.uid = 0, .name = "slurmstepd"});
  node_.Write(v2_ + "/step_0/user/cgroup.procs", "50");
  node_.Tick();
  EXPECT_FALSE(node_.OnlyPart().has_uid());
  node_.Set(50, {.uid = 1000});
  node_.Set(40, {.parent = 50, .uid = 2000});
  node_.Write(v2_ + "/step_0/user/cgroup.procs", "40\n50");
  node_.Tick();
  EXPECT_EQ(node_.OnlyPart().uid(), 1000);
}

TEST_F(SamplerTest, LeavesJobsOfOtherNodesOnTheSameMachine) {
  node_.Write("cgroup/system.slice/n1_slurmstepd.scope/job_1/cgroup.procs", "");
  node_.Write("cgroup/system.slice/n2_slurmstepd.scope/job_2/cgroup.procs", "");
  node_.Tick();
  EXPECT_EQ(node_.OnlyPart().job_id(), "1");
}

TEST(ExitRecordsTest, SaysWhenSomeWereLostAndFollowsTheJobAgain) {
  FakeNode node({.exit_records = true});
  node.Set(10, {});
  node.Write("cgroup/freezer/slurm/uid_1000/job_7/step_0/cgroup.procs", "10");
  node.Tick();
  node.task_events().some_lost = true;
  node.Tick();
  node.task_events().births.push_back(
      {.thread = 11, .process = 11, .parent = 10, .uptime = node.uptime()});
  node.task_events().exits.push_back(
      {.thread = 11, .parent = 10, .name = "brief", .cpu_seconds = 1});
  node.Tick();
  EXPECT_TRUE(HasGap(node.OnlyPart().provenance(), v1::GAP_EXITS_LOST));
  EXPECT_EQ(node.OnlyPart().commands().at(0).name(), "brief");
}

TEST(RestartTest, KeepsKillsAndTheCountersOfCgroupsThatWentMeanwhile) {
  const std::string memory = "cgroup/memory/slurm/uid_1000/job_7";
  const std::string cpuacct = "cgroup/cpuacct/slurm/uid_1000/job_7";
  FakeNode node({.store = true});
  node.Write(memory + "/step_0/memory.oom_control", "oom_kill 2");
  node.Write(cpuacct + "/cpuacct.usage", "3000000000");
  node.Tick();
  node.Kill();
  node.Remove(cpuacct);
  node.Write(memory + "/step_1/memory.oom_control", "oom_kill 1");
  node.Start();
  node.Write(cpuacct + "/cpuacct.usage", "4000000000");
  node.Tick();
  EXPECT_DOUBLE_EQ(node.OnlyPart().usage().cpu_seconds(), 7);
  EXPECT_EQ(node.OnlyPart().usage().oom_kills(), 3);
}

TEST(RestartTest, AResumedJobIsClosedOnceAndWithoutATick) {
  const std::string job = "cgroup/system.slice/slurmstepd.scope/job_7";
  FakeNode node({.store = true});
  node.Write(job + "/cpu.stat", "usage_usec 1000000");
  node.Tick();
  const uint64_t sequence = node.OnlyPart().sequence();
  node.Kill();
  node.Pass(5);
  node.Start();
  node.Remove(job);
  node.ServeEvents();
  EXPECT_TRUE(node.OnlyPart().closed());
  EXPECT_EQ(node.OnlyPart().sequence(), sequence);
  node.Tick();
  EXPECT_EQ(node.live_parts().progress().closings, 1);
}

// A job with no cpuacct: a shell, and a child that has used 1 s and written 500 bytes.
class ReapingTest : public SamplerTest {
 protected:
  ReapingTest() {
    node_.Set(10, {});
    node_.Set(11, {.parent = 10, .cpu_ticks = 100, .written_bytes = 500});
    List("10\n11");
    node_.ServeEvents();
    node_.Tick();
  }

  void List(const std::string& pids) { node_.Write(freezer_ + "/step_0/cgroup.procs", pids); }
};

TEST_F(ReapingTest, WaitedChildCountsOnceAndWhole) {
  node_.Remove("proc/11");
  node_.Set(10, {.waited_ticks = 150, .waited_faults = 1, .written_bytes = 700});
  List("10");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 1.5);
  EXPECT_EQ(node_.OnlyPart().usage().write_bytes(), 700);
  EXPECT_DOUBLE_EQ(node_.OnlyPart().activity().cpu_percent(), 25);
}

TEST_F(ReapingTest, ChildThatNobodyWaitedForTakesNothingFromItsParent) {
  node_.Remove("proc/11");
  node_.Set(10, {.written_bytes = 300});
  List("10");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 1);
  EXPECT_EQ(node_.OnlyPart().usage().write_bytes(), 800);
}

TEST_F(ReapingTest, ChainThatEndsBetweenSamplesCountsOnce) {
  node_.Set(12, {.parent = 11, .cpu_ticks = 200, .written_bytes = 1000});
  List("10\n11\n12");
  node_.Tick();
  node_.Remove("proc/11");
  node_.Remove("proc/12");
  node_.Set(10, {.waited_ticks = 300, .waited_faults = 2, .written_bytes = 1500});
  List("10");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 3);
  EXPECT_EQ(node_.OnlyPart().usage().write_bytes(), 1500);
}

TEST_F(ReapingTest, ReusedPidIsANewProcess) {
  node_.Set(11, {.parent = 10, .start_ticks = 100'300, .cpu_ticks = 20});
  node_.Set(10, {.waited_ticks = 100, .waited_faults = 1, .written_bytes = 500});
  node_.Tick();
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().usage().cpu_seconds(), 1.2);
}

}  // namespace
}  // namespace jobtop
