#include <gmock/gmock.h>

#include "common/units.h"
#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

// A job of 40 processes, just after a tick that read them all and before four that need not.
class QuietJobTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pids;
    for (pid_t pid = 100; pid < 140; ++pid) {
      node_.Set(pid, {});
      absl::StrAppend(&pids, pid, "\n");
    }
    node_.Write(job_ + "/step_0/user/cgroup.procs", pids);
    node_.Write(job_ + "/cpu.stat", "usage_usec 0");
    node_.Write(job_ + "/memory.stat", "anon 4096\nfile 0\npgfault 0");
    for (int i = 0; i < 200; ++i) node_.Tick();  // A young job's threads are surveyed often.
    // A survey of threads also reads all processes.
    for (int rounds = 0; rounds < 3 && TicksUntilWriteIsSeen(1) != 5;) ++rounds;
  }

  int TicksUntilWriteIsSeen(uint64_t bytes) {
    node_.Set(100, {.written_bytes = written_ += bytes});
    int ticks = 0;
    for (; ticks < 20 && node_.OnlyPart().usage().write_bytes() < written_; ++ticks) node_.Tick();
    return ticks;
  }

  const std::string job_ = "cgroup/system.slice/slurmstepd.scope/job_7";
  FakeNode node_{{.exit_records = true}};
  uint64_t written_ = 0;
};

TEST_F(QuietJobTest, ProcessesAreReadOnEveryFifthTickAndTheCgroupOnEach) {
  EXPECT_EQ(TicksUntilWriteIsSeen(1), 5);
  node_.Write(job_ + "/cpu.stat", "usage_usec 4000000");
  node_.Tick();
  EXPECT_DOUBLE_EQ(node_.OnlyPart().activity().cpu_percent(), 200);
}

TEST_F(QuietJobTest, AProcessThatMovesDataIsReadOnEachTick) {
  EXPECT_EQ(TicksUntilWriteIsSeen(10 * kMiB), 5);
  EXPECT_DOUBLE_EQ(node_.OnlyPart().activity().write_bytes_per_second(), kMiB);
  EXPECT_EQ(TicksUntilWriteIsSeen(10 * kMiB), 1);
}

TEST_F(QuietJobTest, PageFaultsEndTheQuiet) {
  node_.Write(job_ + "/memory.stat", "anon 4096\nfile 0\npgfault 5000");
  EXPECT_EQ(TicksUntilWriteIsSeen(1), 1);
}

TEST_F(QuietJobTest, GrowingCacheEndsTheQuiet) {
  node_.Write(job_ + "/memory.stat", "anon 4096\nfile 8000000\npgfault 0");
  EXPECT_EQ(TicksUntilWriteIsSeen(1), 1);
}

TEST_F(QuietJobTest, AForkEndsTheQuiet) {
  node_.task_events().births.push_back(
      {.thread = 200, .process = 200, .parent = 100, .uptime = node_.uptime()});
  node_.ServeEvents();  // Events wait a moment for others.
  EXPECT_EQ(TicksUntilWriteIsSeen(1), 1);
}

}  // namespace
}  // namespace jobtop
