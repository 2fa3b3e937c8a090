// What changes on a node with hundreds of CPUs and jobs.

#include <gmock/gmock.h>

#include "common/units.h"
#include "daemon/sampling/discovery/cgroup_readings.h"
#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

TEST(LargeNodeTest, StaleLevelsShowHoweverManyCpusThereAre) {
  const auto is_stale = [](uint64_t shown_mib, uint64_t charged_mib) {
    return IsStale({.levels = {.used_bytes = shown_mib * kMiB},
                    .charge = {.bytes = charged_mib * kMiB},
                    .cpu_count = 384});
  };
  EXPECT_TRUE(is_stale(10, 100));
  EXPECT_TRUE(is_stale(950, 1000));
  EXPECT_FALSE(is_stale(99'950, 100'000));
}

TEST(LargeNodeTest, JobOnOneCpuIsNotAtItsLimitWhileItHasRoom) {
  CgroupMemory memory{.charge = {.bytes = 120 * kMiB}, .limit_bytes = 200 * kMiB, .cpu_count = 1};
  EXPECT_FALSE(IsAtLimit(memory));
  memory.cpu_count = 384;
  EXPECT_TRUE(IsAtLimit(memory));
}

TEST(LargeNodeTest, JobOnCgroupV1TakesFewWatches) {
  FakeNode node;
  const auto add_job = [&node](int job) {
    node.Set(job, {});
    for (const std::string hierarchy : {"freezer", "cpuacct", "cpuset", "memory"}) {
      const std::string top = absl::StrCat("cgroup/", hierarchy, "/slurm/uid_1000/job_", job);
      const char* file = hierarchy == "freezer" ? "/cgroup.procs" : "/task_0/cgroup.procs";
      node.Write(top + "/step_extern" + file, "");
      node.Write(top + "/step_batch" + file, absl::StrCat(job));
    }
    node.Tick();
    return node.events().directory_watch_count();
  };
  const size_t with_one = add_job(7);
  EXPECT_LT(384 * (add_job(8) - with_one), 8192 / 3);

  // A task's cgroup still announces its end, in time for the totals to be read.
  node.Write("cgroup/cpuacct/slurm/uid_1000/job_7/cpuacct.usage", "3000000000");
  node.Remove("cgroup/memory/slurm/uid_1000/job_7/step_batch/task_0");
  node.ServeEvents();
  EXPECT_EQ(node.Parts().at(0).usage().cpu_seconds(), 3);
}

TEST(LargeNodeTest, JobsWithThousandsOfCgroupsLeaveWatchesForOthers) {
  FakeNode node;
  const std::string scope = "cgroup/system.slice/slurmstepd.scope/job_";
  for (int job = 1; job <= 3; ++job) {
    for (int i = 0; i < 2000; ++i) node.Write(absl::StrCat(scope, job, "/step_0/", i, "/x"), "");
  }
  node.Tick();
  EXPECT_LT(node.events().directory_watch_count(), 4200);

  node.Write(scope + "4/step_0/user/cgroup.procs", "");
  node.Tick();
  node.Write(scope + "4/cpu.stat", "usage_usec 2000000");
  node.Remove(scope + "4/step_0/user");
  node.ServeEvents();
  EXPECT_EQ(node.Parts().at(3).usage().cpu_seconds(), 2);
}

}  // namespace
}  // namespace jobtop
