#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "common/units.h"
#include "model/facts_merge.h"
#include "schedulers/ranks.h"
#include "schedulers/slurm/slurm_ids.h"
#include "schedulers/slurm/slurm_layout.h"
#include "schedulers/slurm/slurm_limits.h"
#include "schedulers/slurm/slurm_output.h"
#include "schedulers/slurm/slurm_records.h"
#include "tests/support/sacct.h"

namespace jobtop {
namespace {

TEST(SlurmIdsTest, TakesWhatUsersType) {
  const auto parsed = [](const char* typed) {
    const JobReference job = ParseSlurmJobId(typed).value_or(JobReference());
    return job.id + "/" + job.step + "/" + job.node_id;
  };
  EXPECT_EQ(parsed(" 123\n"), "123//123");
  EXPECT_EQ(parsed("123_4.batch"), "123_4/batch/123_4");
  EXPECT_EQ(parsed("123_[4-9%2]"), "123//123");
  EXPECT_EQ(parsed("123+1.0"), "123+1/0/124");
  for (const char* typed : {"", "0", "-1", "1,2", "1_", "1.x", "--all", "99999999999"}) {
    EXPECT_FALSE(ParseSlurmJobId(typed)) << typed;
  }
}

TEST(SlurmIdsTest, CountsTheWaitingTasksOfAnArray) {
  EXPECT_EQ(CountArrayTasks("7_[3-9%2]"), 7U);
  EXPECT_EQ(CountArrayTasks("7_[1,5-20:5]"), 5U);
  for (const char* id : {"7", "7_3", "7_[9-3]", "7_[1-5:0]"})
    EXPECT_FALSE(CountArrayTasks(id)) << id;
}

TEST(SlurmLayoutTest, RankIsTheInnermostLaunchersAndAScriptHasNone) {
  const auto rank = [](const char* step, std::string environment) {
    std::ranges::replace(environment, ' ', '\0');
    return ChooseRank(environment, SlurmLayout().RankIn({.step = step}, environment))
        .value_or(v1::Rank())
        .ShortDebugString();
  };
  const std::string of_srun = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 ";
  EXPECT_EQ(rank("0", of_srun), R"(group: "0" number: 1 group_size: 2)");
  EXPECT_EQ(rank("0", of_srun + "PMIX_RANK=1 "), rank("0", of_srun));
  EXPECT_EQ(rank("0", of_srun + "OMPI_COMM_WORLD_RANK=40 OMPI_COMM_WORLD_SIZE=64 "),
            R"(group: "mpi" number: 40 group_size: 64)");
  EXPECT_EQ(rank("batch", of_srun), "");
}

TEST(RanksTest, TheDaemonsOfAnMpiLauncherAreNoRanks) {
  for (const char* name : {"orted", "prted", "hydra_pmi_proxy"}) EXPECT_TRUE(StartsRanks(name));
  EXPECT_FALSE(StartsRanks("lmp"));
}

TEST(SlurmLayoutTest, MatchesOnlyJobs) {
  const auto match = [](const char* path) {
    return SlurmLayout().MatchJob(absl::StrSplit(path, '/'));
  };
  const JobName v1 = match("memory/slurm_gpu_1/uid_1000/job_7").value_or(JobName());
  EXPECT_EQ(std::tuple(v1.job_id, v1.node, v1.uid), std::tuple("7", "gpu_1", 1000));
  for (const char* path : {"memory/slurm/uid_1000", "slurmstepd.scope/system", "other/job_7",
                           "myslurmstepd.scope/job_7", "slurmstepd.scope/job_x"}) {
    EXPECT_FALSE(match(path)) << path;
  }
}

TEST(SlurmLayoutTest, UserCannotHideAsOneOfSlurmsProcesses) {
  const SlurmLayout layout;
  const Place adopted = layout.PlaceOf({"step_4294967295"});
  EXPECT_EQ(adopted.step, "extern");
  EXPECT_TRUE(layout.IsHelper(adopted, "sleep", 0));
  EXPECT_FALSE(layout.IsHelper(adopted, "sleep", 1000));
  EXPECT_FALSE(layout.IsHelper(layout.PlaceOf({"step_0", "user"}), "slurmstepd", 1000));
}

// What squeue prints for a running job, with some fields changed.
std::string SqueueLine(std::map<std::string, std::string> fields) {
  fields.insert({{"JobID", "8"},
                 {"JobArrayID", "7_1"},
                 {"State", "RUNNING"},
                 {"UserID", "1000"},
                 {"NodeList", "n[1-2]"},
                 {"MinCpus", "2"},
                 {"tres-alloc", "cpu=4,mem=2000M,node=2"},
                 {"TimeLimit", "UNLIMITED"},
                 {"TimeUsed", "4:07"},
                 {"StartTime", "1000"},
                 {"EndTime", "2000"}});
  std::string line;
  for (const absl::string_view field : absl::StrSplit(SqueueFormat("|;|"), ',')) {
    line += fields[std::string(field.substr(0, field.find(':')))] + "|;|";
  }
  return line + "\n";
}

TEST(ScontrolTest, TakesHostsSharesOnlyIfTheyAddUp) {
  const std::string details =
      "JobId=1 JobName=x\n   NodeList=n[1-3]\n     Nodes=n[1-2] CPU_IDs=0-1,4 Mem=600 GRES=\n"
      "     Nodes=n3 CPU_IDs=7 Mem=200 GRES=\n";
  v1::Facts facts;
  for (const char* host : {"n1", "n2", "n3"}) facts.add_hosts(host);
  facts.mutable_allocation()->set_cpus(7);
  facts.mutable_allocation()->set_memory_bytes(1400 << 20);
  v1::Facts forged = facts;
  ReadHostAllocations(details, facts);
  EXPECT_THAT(facts.host_cpus(), testing::ElementsAre(3, 3, 1));
  EXPECT_EQ(facts.host_memory_bytes(2), 200 << 20);
  ReadHostAllocations(details + "Nodes=n3 CPU_IDs=0-63 Mem=1\n", forged);
  EXPECT_TRUE(forged.host_cpus().empty() && forged.host_memory_bytes().empty());
}

TEST(ScontrolTest, PartitionsMemoryLimitsReplaceTheSites) {
  const v1::QueueLimits limits = *ParseQueueLimits(
      "PartitionName=p MaxTime=2-00:00:00 MinNodes=0 OverSubscribe=EXCLUSIVE DefMemPerNode=8192 "
      "MaxMemPerNode=UNLIMITED\n",
      "DefMemPerCPU            = 500\nMaxMemPerCPU            = 4096\n", "64000\n256000\n");
  EXPECT_EQ(limits.ShortDebugString(),
            "max_seconds: 172800 max_memory_per_node_bytes: 268435456000 max_memory_per_cpu_bytes: "
            "4294967296 "
            "default_memory_per_node_bytes: 8589934592 node_memory_bytes: 268435456000 "
            "whole_nodes: true");
}

TEST(SqueueTest, NameCannotForgeARecord) {
  const std::string name = "x|y\n9|9_1|RUNNING ";
  const std::vector<v1::Facts> jobs =
      *ParseSqueue(SqueueLine({{"Name", name}}) + SqueueLine({}), "|;|");
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[0].name(), name);
  EXPECT_EQ(jobs[1].job_id(), "8");
  EXPECT_EQ(jobs[1].wall_seconds(), 247);
  EXPECT_EQ(jobs[1].allocation().memory_bytes(), 2000 * kMiB);
  EXPECT_THAT(jobs[1].host_cpus(), testing::ElementsAre(2, 2));
  EXPECT_FALSE(jobs[1].has_end_time() || jobs[1].has_time_limit_seconds());
}

TEST(SqueueTest, ForecastIsNoStartAndAShrunkListIsFlagged) {
  EXPECT_FALSE(ParseSqueue(SqueueLine({{"State", "PENDING"}}), "|;|")->at(0).has_start_time());
  const std::string ending = SqueueLine({{"State", "COMPLETING"}, {"NodeList", "n2"}});
  EXPECT_TRUE(ParseSqueue(ending, "|;|")->at(0).hosts_incomplete());
  EXPECT_FALSE(ParseSqueue("JOBID PARTITION\n", "|;|").ok());
}

TEST(SqueueTest, ExclusiveIsReadInTheOldFormAndTheNew) {
  const auto is_exclusive = [](const char* over_subscribe, const char* exclusive) {
    return ParseSqueue(SqueueLine({{"OverSubscribe", over_subscribe}, {"Exclusive", exclusive}}),
                       "|;|")
        ->at(0)
        .request()
        .exclusive();
  };
  EXPECT_TRUE(is_exclusive("NO", "") && is_exclusive("NO", "NODE"));
  EXPECT_FALSE(is_exclusive("OK", "") || is_exclusive("NO", "NO") || is_exclusive("NO", "USER"));
}

TEST(SqueueTest, ValueThatIsNotUnderstoodIsAnError) {
  EXPECT_EQ(ParseSqueue(SqueueLine({{"State", "EXPEDITING"}}), "|;|")->at(0).state(),
            v1::JOB_STATE_PENDING);
  for (const char* field : {"State", "Exclusive", "TimeLimit", "StartTime", "exit_code"}) {
    const std::string line = SqueueLine({{field, "NOVEL"}, {"State", "FAILED"}});
    EXPECT_THAT(std::string(ParseSqueue(line, "|;|").status().message()),
                testing::HasSubstr(std::string(field) + " as 'NOVEL'"));
  }
}

// What sacct prints for a row of job 22, with some fields changed.
std::string SacctLine(std::map<std::string, std::string> fields) {
  fields.insert({{"JobID", "22"}, {"State", "COMPLETED"}, {"NodeList", "n1"}, {"AllocCPUS", "32"}});
  if (fields["JobID"] == "22") fields.insert({"User", "ann"});
  std::string line;
  for (const absl::string_view field : absl::StrSplit(kSacctColumns, ','))
    line += fields[std::string(field)] + "|;|";
  return line + "\n";
}

TEST(SacctTest, ResizedJobIsOneAttemptFromItsFirstStep) {
  const std::string output =
      SacctLine({{"State", "RESIZING"},
                 {"Submit", "1800000000"},
                 {"Start", "1800000000"},
                 {"End", "1800000060"}}) +
      SacctLine({{"JobID", "22.batch"}, {"Start", "1800000033"}}) +
      SacctLine({{"Submit", "1800000060"}, {"Start", "1800000060"}, {"End", "1800000104"}});
  const std::vector<v1::Facts> attempts = AttemptsInRecords(*ParseSacct(output, "|;|"));
  ASSERT_EQ(attempts.size(), 1);
  EXPECT_EQ(attempts[0].start_time(), 1'800'000'033);
  EXPECT_EQ(attempts[0].wall_seconds(), 71);
  EXPECT_EQ(attempts[0].state(), v1::JOB_STATE_COMPLETED);
}

TEST(SacctTest, TasksAreKnownOnlyFromAStepThatFillsTheJob) {
  const auto job = [](const char* tasks) {
    return ParseSacct(SacctLine({{"AllocTRES", "cpu=32,gres/gpu=2"}}) +
                          SacctLine({{"JobID", "22.0"}, {"NTasks", tasks}}),
                      "|;|")
        ->at(0);
  };
  EXPECT_EQ(job("32").request().tasks(), 32);
  EXPECT_FALSE(job("1").request().has_tasks());
  EXPECT_EQ(job("1").gpu_count(), 2);
}

TEST(SacctTest, OutputThatIsCutShortIsAnError) {
  const std::string line = SacctLine({});
  EXPECT_FALSE(ParseSacct(line + line.substr(0, 40), "|;|").ok());
}

TEST(SinfoTest, NodeThatIsOffOrSilentIsNotUp) {
  std::string up;
  const auto hosts = ParseNodeStates("mixed n[1-2]\nidle~ n3\ndown* n4\ndrained n5\nmixed n1\n");
  for (const SchedulerHost& host : *hosts) up += host.is_up ? host.name : "-";
  EXPECT_EQ(up, "n1n2--n5");
}

TEST(SlurmLayoutTest, RequestInTheEnvironmentIsBelievedOnlyIfItAddsUp) {
  const auto claims = [](const std::string& more) {
    std::string environment =
        "SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=3 SLURM_JOB_CPUS_PER_NODE=8(x2),4 "
        "SLURM_TASKS_PER_NODE=4(x2),2 SLURM_MEM_PER_CPU=100 " +
        more;
    std::ranges::replace(environment, ' ', '\0');
    return SlurmLayout().ClaimsIn(environment).value_or(v1::Claims());
  };
  const v1::Claims own =
      claims("SLURM_NTASKS=10 SLURM_CPUS_PER_TASK=2 SLURM_JOB_GPUS=1,3 SLURM_GPUS_ON_NODE=2 ");
  EXPECT_EQ(std::tuple(own.allocation().cpus(), own.allocation().memory_bytes(), own.tasks(),
                       own.cpus_per_task()),
            std::tuple(20, 2000 * kMiB, 10, 2));
  EXPECT_THAT(own.gpus(), testing::ElementsAre(1, 3));
  // These were inherited from the job that submitted it.
  EXPECT_FALSE(claims("SLURM_NTASKS=64 ").has_tasks());
  EXPECT_FALSE(claims("SLURM_NTASKS=10 SLURM_CPUS_PER_TASK=16 ").has_tasks());
  const v1::Claims of_step = claims("SLURM_NTASKS=10 SLURM_STEP_NUM_TASKS=10 ");
  EXPECT_FALSE(of_step.has_tasks() || of_step.lists_gpus());
}

}  // namespace
}  // namespace jobtop
