// What the sampler records of a job's signs of life, its waits for CPUs, and its OOM victim.
#include <gmock/gmock.h>

#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

// A job of one process, 100.
class ProgressTest : public testing::Test {
 protected:
  explicit ProgressTest(FakeNode::Options options = {.store = true}) : node_(options) {
    node_.Set(100, {});
    node_.Write(job_ + "/step_0/user/cgroup.procs", "100");
    node_.Write(job_ + "/cpu.stat", "usage_usec 0");
    node_.ServeEvents();
    start_ = node_.OnlyPart().start_time();
  }

  // In each tick, the job keeps that many CPUs busy and writes that many bytes.
  void Live(int ticks, double cpus, uint64_t bytes) {
    for (int i = 0; i < ticks; ++i) {
      microseconds_ += static_cast<int64_t>(cpus * FakeNode::kInterval * 1e6);
      node_.Write(job_ + "/cpu.stat", absl::StrCat("usage_usec ", microseconds_));
      node_.Set(100, {.written_bytes = written_ += bytes});
      node_.Tick();
    }
  }

  v1::Progress progress() const { return node_.OnlyPart().progress(); }
  double RunQueueSeconds() const { return node_.OnlyPart().usage().run_queue_seconds(); }

  const std::string job_ = "cgroup/system.slice/slurmstepd.scope/job_7";
  FakeNode node_;
  double start_ = 0;
  int64_t microseconds_ = 0;
  uint64_t written_ = 0;
};

TEST_F(ProgressTest, KnowsWhenWritingAndComputingStopped) {
  Live(10, 1, 80);
  Live(5, 1, 0);
  Live(20, 0.01, 0);
  EXPECT_EQ(progress().first_write_time() - start_, 2);
  EXPECT_EQ(progress().last_write_time() - start_, 20);
  EXPECT_EQ(progress().write_intervals(), 10);
  EXPECT_EQ(progress().longest_write_pause_seconds(), 2);
  EXPECT_EQ(progress().last_cpu_time() - start_, 30);
}

TEST_F(ProgressTest, DyingWordsAreNoProgressButWorkAfterAPauseIs) {
  Live(10, 1, 80);
  Live(20, 0, 0);
  Live(2, 1, 80);
  Live(15, 0, 0);
  EXPECT_EQ(progress().last_write_time() - start_, 20);
  EXPECT_EQ(progress().last_cpu_time() - start_, 20);
  Live(10, 0, 0);
  EXPECT_EQ(progress().last_write_time() - start_, 64);
  EXPECT_EQ(progress().longest_write_pause_seconds(), 42);
}

TEST_F(ProgressTest, SurvivesARestart) {
  Live(10, 1, 80);
  Live(40, 0, 0);
  const std::string before = progress().DebugString();
  node_.Kill();
  node_.Start();
  Live(40, 0, 0);
  EXPECT_EQ(progress().DebugString(), before);
  EXPECT_EQ(progress().write_intervals(), 10);
}

TEST_F(ProgressTest, RunQueueTimeIsUnknownUnlessTheKernelCountsIt) {
  node_.Write("proc/100/schedstat", "0 0 0");
  Live(3, 1, 0);
  EXPECT_FALSE(node_.OnlyPart().usage().has_run_queue_seconds());
}

TEST_F(ProgressTest, RunQueueTimeCoversEveryThreadAndKeepsThoseThatEnded) {
  node_.Set(100, {.threads = 2});
  node_.Write("proc/100/schedstat", "5 1000000000 9");
  node_.Write("proc/100/task/100/schedstat", "5 1000000000 9");
  node_.Write("proc/100/task/101/schedstat", "5 2000000000 9");
  node_.Tick();
  node_.Tick();
  EXPECT_DOUBLE_EQ(RunQueueSeconds(), 3);
  node_.Remove("proc/100/task/101");
  node_.Write("proc/100/schedstat", "5 1500000000 9");
  Live(2, 1, 0);
  EXPECT_DOUBLE_EQ(RunQueueSeconds(), 3.5);
}

TEST_F(ProgressTest, RunQueueTimeIsNotCountedAgainAfterARestart) {
  node_.Write("proc/100/schedstat", "5 4000000000 9");
  Live(10, 1, 0);
  node_.Kill();
  node_.Write("proc/100/schedstat", "5 5000000000 9");
  node_.Start();
  Live(2, 1, 0);
  EXPECT_DOUBLE_EQ(RunQueueSeconds(), 5);
}

class ProgressWithExitsTest : public ProgressTest {
 protected:
  ProgressWithExitsTest() : ProgressTest({.exit_records = true}) {}
};

TEST_F(ProgressWithExitsTest, ExitRecordsCompleteTheRunQueueTime) {
  node_.Write("proc/100/schedstat", "5 1000000000 9");
  Live(2, 1, 0);
  node_.task_events().births.push_back(
      {.thread = 101, .process = 101, .parent = 100, .uptime = node_.uptime()});
  node_.task_events().exits = {{.thread = 101, .parent = 100, .run_queue_seconds = 0.25},
                               {.thread = 100, .parent = 1, .run_queue_seconds = 1.5}};
  node_.Tick();
  EXPECT_DOUBLE_EQ(RunQueueSeconds(), 1.75);
}

// A job at its limit of 200 MiB, on a node without exit records.
class OomVictimTest : public ProgressTest {
 protected:
  void Hold(pid_t pid, const std::string& name, uint64_t mib) {
    node_.Set(pid, {.name = name,
                    .faults = mib << 8U,
                    .anonymous_kib = mib << 10U,
                    .high_water_kib = mib << 10U});
    node_.Write(job_ + "/step_0/user/cgroup.procs", "100\n101");
    node_.Write(job_ + "/memory.stat", absl::StrCat("anon ", 200 << 20U, "\nfile 0"));
    node_.Tick();
  }

  std::string VictimWhenGone(pid_t pid) {
    node_.Write(job_ + "/memory.events", "oom 1\noom_kill 1");
    node_.Remove(absl::StrCat("proc/", pid));
    for (int i = 0; i < 4; ++i) node_.Tick();
    EXPECT_TRUE(node_.OnlyPart().has_first_oom_kill());
    return node_.OnlyPart().first_oom_kill().command();
  }
};

TEST_F(OomVictimTest, IsTheLargeProcessThatWent) {
  Hold(101, "aligner", 120);
  EXPECT_EQ(VictimWhenGone(101), "aligner");
}

TEST_F(OomVictimTest, IsNotTheShellThatEndedJustAfterAnUnseenChild) {
  Hold(101, "bash", 2);
  EXPECT_EQ(VictimWhenGone(101), "");
}

TEST_F(OomVictimTest, IsNotAProcessThatWasSeenAliveAfterTheKill) {
  Hold(101, "driver", 120);
  node_.Write(job_ + "/memory.events", "oom 1\noom_kill 1");
  node_.Tick();
  EXPECT_EQ(VictimWhenGone(101), "");
}

}  // namespace
}  // namespace jobtop
