// Whose job a cgroup holds, where its path does not say.
#include <gmock/gmock.h>

#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

struct JobCgroup {
  std::string path;
  std::string variable;  // One that names the job.
};

class JobOwnerTest : public testing::TestWithParam<JobCgroup> {
 protected:
  // Makes these the job's processes, and returns its owner.
  uid_t OwnerWith(const std::string& pids) {
    node_.Write(GetParam().path + "/cgroup.procs", pids);
    node_.Write(GetParam().path + "/cpuacct.usage", "0");
    node_.Tick();
    EXPECT_TRUE(node_.OnlyPart().has_uid());
    return node_.OnlyPart().uid();
  }

  void GiveJobsEnvironment(pid_t pid, const std::string& name) {
    const std::string end(1, '\0');
    node_.Write(absl::StrCat("proc/", pid, "/environ"),
                absl::StrCat(GetParam().variable, end, "PBS_JOBNAME=", name, end,
                             "LSB_JOBNAME=", name, end));
  }

  FakeNode node_{{.store = true}};
};

TEST_P(JobOwnerTest, RootsPrologueOwnsTheJobOnlyUntilAUsersProcessAppears) {
  node_.Set(100, {.uid = 0, .name = "prologue"});
  GiveJobsEnvironment(100, "of-root");
  EXPECT_EQ(OwnerWith("100"), 0);
  node_.Set(101, {.uid = 1000});
  GiveJobsEnvironment(101, "of-user");
  EXPECT_EQ(OwnerWith("100\n101"), 1000);
  EXPECT_EQ(node_.OnlyPart().claims().name(), "of-user");
}

TEST_P(JobOwnerTest, ChildOfAnUnknownLauncherGivesTheOwnerEvenAfterARestart) {
  node_.Set(100, {.uid = 0, .name = "site_mom"});
  EXPECT_EQ(OwnerWith("100"), 0);
  node_.Kill();
  node_.Start();
  node_.Set(101, {.parent = 100, .uid = 1000});
  EXPECT_EQ(OwnerWith("100\n101"), 1000);
}

TEST_P(JobOwnerTest, AccountThatAPrologueUsesDoesNotKeepTheJob) {
  node_.Set(100, {.uid = 0, .name = "prologue"});
  node_.Set(101, {.parent = 100, .uid = 70});
  OwnerWith("100\n101");
  node_.Remove("proc/101");
  node_.Set(102, {.uid = 1000});
  EXPECT_EQ(OwnerWith("102"), 1000);
}

TEST_P(JobOwnerTest, UserKeepsTheJobWhateverItsProcessesBecome) {
  node_.Set(100, {.uid = 1000});
  GiveJobsEnvironment(100, "of-user");
  EXPECT_EQ(OwnerWith("100"), 1000);
  node_.Remove("proc/100");
  node_.Set(101, {.uid = 2000});
  node_.Set(102, {.uid = 0});
  EXPECT_EQ(OwnerWith("101\n102"), 1000);
}

INSTANTIATE_TEST_SUITE_P(
    PbsTorqueAndLsf, JobOwnerTest,
    testing::Values(JobCgroup{"cgroup/cpuacct/pbs_jobs.service/jobid/7.head", "PBS_JOBID=7.head"},
                    JobCgroup{"cgroup/cpuacct/torque/7.head", "PBS_JOBID=7.head"},
                    JobCgroup{"cgroup/cpuacct/lsf/site/job.7.34.1775289779", "LSB_JOBID=7"}));

TEST(SlurmJobOwnerTest, RootsJobStaysRootsWhenItRunsAProgramAsAUser) {
  FakeNode node;
  const std::string tasks = "cgroup/system.slice/slurmstepd.scope/job_7/step_0/user/cgroup.procs";
  node.Set(100, {.uid = 0});
  node.Set(101, {.parent = 100, .uid = 1000});
  node.Write(tasks, "100\n101");
  node.Tick();
  node.Tick();
  EXPECT_TRUE(node.OnlyPart().has_uid());
  EXPECT_EQ(node.OnlyPart().uid(), 0);
}

}  // namespace
}  // namespace jobtop
