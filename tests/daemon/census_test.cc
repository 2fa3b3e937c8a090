#include "daemon/sampling/processes/census.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

TrackedProcess InState(char state, double ran_uptime,
                       const std::vector<std::string>& cpus_of_busy_threads = {}) {
  TrackedProcess process{.stat = ProcStat{.state = state}, .ran_uptime = ran_uptime};
  for (const std::string& cpus : cpus_of_busy_threads)
    process.inspection.threads.push_back({.state = {.allowed_cpus = cpus}, .busy = true});
  return process;
}

TEST(CensusTest, OnlyALongWaitInTheKernelIsStuck) {
  TrackedProcesses processes;
  processes[1] = InState('D', 99);
  processes[2] = InState('D', 80);
  processes[2].inspection.wait_channel = "nfs_wait";
  processes[3] = InState('S', 0);
  const v1::ProcessCensus census = MakeCensus(processes, 100);
  EXPECT_EQ(census.blocked(), 2);
  EXPECT_EQ(census.stuck(), 1);
  EXPECT_EQ(census.stuck_wait_channel(), "nfs_wait");
}

TEST(CensusTest, ThreadsAreCrowdedOnlyWhereTheyOutnumberTheirCpus) {
  TrackedProcesses processes;
  processes[1] = InState('R', 100, {"0", "0"});
  processes[2] = InState('R', 100, {"0", "2-3", "2-3"});
  const v1::ProcessCensus census = MakeCensus(processes, 100);
  EXPECT_EQ(census.busy_threads(), 5);
  EXPECT_EQ(census.crowded_threads(), 3);
  EXPECT_EQ(census.crowded_cpus(), 1);
}

}  // namespace
}  // namespace jobtop
