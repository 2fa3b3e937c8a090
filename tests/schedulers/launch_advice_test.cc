// A job gets its own scheduler's advice on launching, and never that of another.
#include <gmock/gmock.h>

#include "accounting/job_record.h"
#include "model/advice/assess.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// Returns the advice for the accounting record of an hour on two nodes, of which one was idle.
std::string LaunchAdviceUnder(const std::string& scheduler) {
  v1::Facts facts;
  facts.set_scheduler(scheduler);
  facts.set_state(v1::JOB_STATE_COMPLETED);
  for (const char* host : {"n1", "n2"}) {
    facts.add_hosts(host);
    facts.add_host_cpus(4);
  }
  facts.mutable_allocation()->set_cpus(8);
  facts.set_start_time(1'800'000'000);
  facts.set_end_time(1'800'003'600);
  facts.set_wall_seconds(3600);
  facts.mutable_accounted()->set_cpu_seconds(4 * 3600);
  const v1::Assessment assessment =
      Assess(RunOfRecord(facts, TraitsOf(facts)), {}, TraitsOf(facts));
  for (const v1::Advice& advice : assessment.advice()) {
    if (advice.id() == "untracked-ranks") return advice.text();
  }
  return "";
}

TEST(LaunchAdviceTest, NamesTheSchedulersOwnLauncher) {
  EXPECT_THAT(LaunchAdviceUnder("slurm"), testing::HasSubstr("with srun"));
  EXPECT_THAT(LaunchAdviceUnder("pbs"), testing::HasSubstr("with pbsdsh"));
  EXPECT_THAT(LaunchAdviceUnder("gridengine"), testing::HasSubstr("with qrsh -inherit"));
  EXPECT_THAT(LaunchAdviceUnder("lsf"), testing::HasSubstr("with blaunch"));
}

TEST(LaunchAdviceTest, NamesNoCommandUnderAnUnknownScheduler) {
  EXPECT_THAT(
      LaunchAdviceUnder("unheard-of"),
      testing::EndsWith("count them. Start ranks through the scheduler, and not over ssh."));
}

}  // namespace
}  // namespace jobtop
