#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/units.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/lsf/lsf_output.h"
#include "schedulers/pbs/pbs_directives.h"
#include "schedulers/pbs/pbs_qstat.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

using testing::ElementsAre;

std::string JobOfCgroup(const std::string& path) {
  for (const JobLayout* layout : AllJobLayouts()) {
    if (const auto name = layout->MatchJob(absl::StrSplit(path, '/')))
      return layout->scheduler() + " " + name->job_id;
  }
  return "";
}

TEST(LayoutsTest, NameTheJobsOfCgroups) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"memory/pbspro/12.head", "pbs 12"},
      {R"(pbspro.slice/pbspro-12\x5b3\x5d.pbs\x2da.slice)", "pbs 12[3]"},
      {"pbs_jobs.service/jobid/3579801[2].server", "pbs 3579801[2]"},
      {"pbs_jobs.service/jobid/12.head.orphan", ""},
      {"pbs_jobs.service/jobs/9025.1", "pbs 9025"},
      {"pbs_jobs.service/jobs/9025.4", "pbs 9025[3]"},
      {"cpuacct/torque/1182724.batch", "pbs 1182724"},
      {"UGE/42.7", "gridengine 42.7"},
      {"system.slice/sge-42.1.scope", "gridengine 42.1"},
      {"ocs6444-jobs.slice/ocs6444.42.scope", "gridengine 42.1"},
      {"ocs6444-jobs.slice/ocs6444-jobs-42.7.slice", "gridengine 42.7"},
      {"ocs6444.slice/ocs6444-shepherds.scope", ""},
      {"system.slice/sge-execd.service", ""},
      {"lsf/site/job.42.34071.1775289779", "lsf 42"},
      {"lsf/site/job.42[2].34071.1775289779", "lsf 42[2]"}};
  for (const auto& [path, job] : cases) EXPECT_EQ(JobOfCgroup(path), job) << path;
}

TEST(SchedulersTest, NoIdCanBecomeAnOption) {
  for (const auto& scheduler : AllSchedulers({})) {
    for (const char* id : {"-x", "", "1 -x", "1.", "1[", "1[a]", "1;id", "[2]"})
      EXPECT_FALSE(scheduler->ParseJobId(id)) << scheduler->name() << id;
  }
}

v1::Facts PbsJobWith(const std::string& lines) {
  const auto jobs =
      ParsePbsQstat("Job Id: 1.a\n    job_state = R\n    stime = 1800000000\n" + lines, 0);
  EXPECT_TRUE(jobs.ok()) << jobs.status();
  return jobs.value_or(std::vector<v1::Facts>(1)).front();
}

TEST(PbsTest, ChunksThatShareAHostAreAddedUpAndRewrittenOneByOne) {
  const v1::Facts facts = PbsJobWith(
      "    exec_host = a/0*2+b/0*2+a/1\n    exec_vnode = "
      "(a:ncpus=2:mem=2gb)+(b[0]:mem=1gb+b[1]:me\n\tm=1gb)+(a:mem=1gb)\n"
      "    Resource_List.mem = 5gb\n    Resource_List.select = 2:ncpus=2:mem=2gb+1:mem=1gb:x=y\n   "
      " exec_host = forged/0\n");
  EXPECT_THAT(facts.host_cpus(), ElementsAre(3, 2));
  EXPECT_THAT(facts.host_memory_bytes(), ElementsAre(3 * kGiB, 2 * kGiB));
  v1::Change change;
  change.set_memory_per_cpu_bytes(100 * kMiB);
  EXPECT_THAT(PbsDirectives(facts, change, change),
              ElementsAre("#PBS -l select=2:ncpus=2:mem=200mb+1:x=y:mem=100mb"));
}

TEST(PbsTest, TorquesMemoryIsForTheWholeJob) {
  const v1::Facts facts = PbsJobWith(
      "    exec_host = a/0-3,6+b/1+b/0\n    Resource_List.nodes = 2:ppn=5:ib\n    "
      "Resource_List.mem = 9gb\n");
  EXPECT_THAT(facts.host_cpus(), ElementsAre(5, 2));
  v1::Change change;
  change.set_memory_per_node_bytes(kGiB);
  change.set_time_limit_seconds(50 * 3600);
  change.mutable_shape()->set_nodes(2);
  change.mutable_shape()->set_tasks_per_node(1);
  change.mutable_shape()->set_cpus_per_task(2);
  EXPECT_THAT(
      PbsDirectives(facts, change, change),
      ElementsAre("#PBS -l nodes=2:ppn=2:ib", "#PBS -l mem=2gb", "#PBS -l walltime=50:00:00"));
}

std::vector<std::string> LinesForGpus(const v1::Facts& facts, uint32_t gpus) {
  v1::Change change;
  change.set_gpus_per_node(gpus);
  const auto all = AllSchedulers({});
  return DetectScheduler(all, {.name = facts.scheduler()})->Directives(facts, change, change);
}

TEST(GpusTest, PbsCountsAndRewritesThem) {
  const v1::Facts facts = PbsJobWith(
      "    exec_host = a/0*8+b/0*8\n    Resource_List.ngpus = 8\n"
      "    Resource_List.mpiprocs = 4\n    Resource_List.select = "
      "2:ncpus=8:mpiprocs=2:ngpus=4:x=y\n");
  EXPECT_EQ(facts.gpu_count(), 8);
  EXPECT_THAT(LinesForGpus(facts, 1),
              ElementsAre("#PBS -l select=2:ncpus=8:mpiprocs=2:ngpus=1:x=y"));
  EXPECT_THAT(LinesForGpus(facts, 0), ElementsAre("#PBS -l select=2:ncpus=8:mpiprocs=2:x=y"));
}

TEST(GpusTest, TorqueCountsAndRewritesThem) {
  const v1::Facts facts =
      PbsJobWith("    exec_host = a/0-3+b/0-3\n    Resource_List.nodes = 2:ppn=4:gpus=2\n");
  EXPECT_EQ(facts.gpu_count(), 4);
  EXPECT_THAT(LinesForGpus(facts, 1), ElementsAre("#PBS -l nodes=2:ppn=4:gpus=1"));
  EXPECT_EQ(PbsJobWith("    exec_gpus = a-gpu/0+a-gpu/2-3\n").gpu_count(), 3);
  EXPECT_FALSE(PbsJobWith("    Resource_List.nodes = 2:ppn=4\n").has_gpu_count());
}

TEST(GpusTest, LsfCountsThemForEachHostOrTask) {
  const auto job_with = [](const std::string& usage) {
    JobFields fields;
    fields.Add("STAT", "RUN");
    fields.Add("EXEC_HOST", "3*a:3*b");
    fields.Add("EFFECTIVE_RESREQ", "select[ngpus>0] rusage[mem=10:ngpus_physical=" + usage + "]");
    return LsfFacts(fields, {}, 0);
  };
  EXPECT_EQ(job_with("2.00").gpu_count(), 4);
  EXPECT_EQ(job_with("1.00/task").gpu_count(), 6);
  EXPECT_THAT(LinesForGpus(job_with("2"), 1), ElementsAre("#BSUB -gpu \"num=1\""));
}

TEST(GpusTest, GridEngineKeepsTheSitesNameForThem) {
  JobFields resources;
  resources.Add("gpu_card", "4");
  v1::Facts facts;
  SetGeIds("1", "", facts);
  AddGeResources(resources, facts);
  EXPECT_EQ(facts.gpu_count(), 4);
  EXPECT_THAT(LinesForGpus(facts, 1), ElementsAre("#$ -l gpu_card=1"));
  EXPECT_THAT(LinesForGpus(facts, 0), ElementsAre("# remove the request for GPUs"));
}

TEST(PbsTest, BareValuesThatAreNotJsonAreRead) {
  const auto jobs =
      ParsePbsQstat(R"({"Jobs":{"1.a":{"Job_Name":007,"x":nan,"job_state":"Q","y":"a\":b"}}})", 0);
  ASSERT_TRUE(jobs.ok()) << jobs.status();
  EXPECT_EQ(jobs->front().name(), "007");
}

TEST(SchedulersTest, UnknownOutputIsRefused) {
  for (const char* text : {"hello", "{}", "<a/>", "[1]", "{\"RECORDS\":[{}],\"Jobs\":3}"}) {
    EXPECT_FALSE(ParsePbsQstat(text, 0).ok()) << text;
    EXPECT_FALSE(ParseBjobs(text, {}, 0).ok()) << text;
    EXPECT_FALSE(ParseGeListing(text, 0).ok()) << text;
    EXPECT_FALSE(ParseGeDetails(text).ok()) << text;
  }
}

TEST(SchedulersTest, UnknownStateIsRefused) {
  for (const absl::Status& status :
       {ParsePbsQstat("Job Id: 1.a\n    job_state = Z\n", 0).status(),
        ParseBjobs(R"({"RECORDS": [{"JOBID": "1", "STAT": "Z"}]})", {}, 0).status(),
        ParseGeListing("<job_info><job_info><job_list><JB_job_number>1</JB_job_number>"
                       "<state>Z</state></job_list></job_info></job_info>",
                       0)
            .status()})
    EXPECT_EQ(status.message(), "the state 'Z' is unknown");
}

// The job's state and, after a comma, the state that it is about to have.
std::string PbsStatesWith(const std::vector<std::string>& attributes) {
  const auto jobs = ParsePbsQstat(
      "Job Id: 1.a\n    Resource_List.select = 1\n    " + absl::StrJoin(attributes, "\n    "), 0);
  if (!jobs.ok() || jobs->size() != 1) return jobs.status().ToString();
  const v1::Facts& facts = jobs->front();
  const auto name = [](v1::JobState state) { return v1::JobState_Name(state).substr(10); };
  return name(facts.state()) + (facts.coming_state() == v1::JOB_STATE_UNSPECIFIED
                                    ? ""
                                    : "," + name(facts.coming_state()));
}

TEST(PbsTest, CauseOfAnEndIsToldFromTheScriptsOwnFailure) {
  EXPECT_EQ(PbsStatesWith({"job_state = F", "Exit_status = 143", "substate = 91"}), "CANCELLED");
  EXPECT_EQ(PbsStatesWith({"job_state = F", "Exit_status = 143", "substate = 93"}), "FAILED");
  EXPECT_EQ(PbsStatesWith({"job_state = F", "Exit_status = -14"}), "NODE_FAIL");
  EXPECT_EQ(
      PbsStatesWith({"job_state = F", "Exit_status = 137",
                     R"(resources_used.diag_messages = '{"a": "Cgroup mem limit exceeded"}')"}),
      "OUT_OF_MEMORY");
}

TEST(PbsTest, JobThatIsBeingEndedHasItsComingState) {
  EXPECT_EQ(PbsStatesWith({"job_state = R", "comment = Job run at 9 on (a) and terminated by b@c"}),
            "COMPLETING,CANCELLED");
  EXPECT_EQ(PbsStatesWith({"job_state = R", "substate = 60"}), "COMPLETING,REQUEUED");
  EXPECT_EQ(PbsStatesWith({"job_state = E", "Exit_status = -29"}), "COMPLETING,TIMEOUT");
  EXPECT_EQ(PbsStatesWith({"job_state = E", "Exit_status = 0"}), "COMPLETING");
  EXPECT_EQ(PbsStatesWith({"job_state = R", "Exit_status = -14", "run_count = 2"}), "RUNNING");
}

TEST(PbsTest, JobThatWaitsToRunAgainCountsItsEarlierAttempt) {
  EXPECT_EQ(PbsJobWith("    run_count = 1\n").restarts(), 0);
  const auto jobs = ParsePbsQstat("Job Id: 1.a\n    job_state = Q\n    run_count = 1\n", 0);
  ASSERT_TRUE(jobs.ok()) << jobs.status();
  EXPECT_EQ(jobs->at(0).restarts(), 1);
}

TEST(PbsTest, TaskThatTheServerHasForgottenIsNotOneThatNeverStarted) {
  const auto jobs = ParsePbsQstat(
      "Job Id: 1[].a\n    job_state = B\n"
      "Job Id: 1[1].a\n    job_state = X\n    comment = Subjob finished\n"
      "Job Id: 1[2].a\n    job_state = Q\n",
      0);
  ASSERT_TRUE(jobs.ok()) << jobs.status();
  EXPECT_THAT(*jobs, ElementsAre(testing::Property(&v1::Facts::job_id, "1[2]")));
}

// "queue account CPUs size", from variables that are separated by semicolons.
std::string ClaimsWith(std::string environment) {
  std::ranges::replace(environment, ';', '\0');
  for (const JobLayout* layout : AllJobLayouts()) {
    if (const std::optional<v1::Claims> claims = layout->ClaimsIn(environment))
      return absl::StrCat(claims->queue(), " ", claims->account(), " ", claims->allocation().cpus(),
                          " ", claims->array_size());
  }
  return "";
}

TEST(LayoutsTest, ClaimWhatTheEnvironmentTellsOfTheWholeJob) {
  EXPECT_EQ(ClaimsWith("PBS_JOBID=1.a;PBS_QUEUE=q;PBS_ACCOUNT=lab;NCPUS=2;"), "q lab 0 0");
  EXPECT_EQ(ClaimsWith("PBS_JOBID=1.a;PBS_QUEUE=q;PBS_NP=16;"), "q  16 0");
  EXPECT_EQ(ClaimsWith("LSB_JOBID=1;LSB_QUEUE=q;LSB_PROJECT_NAME=lab;LSB_MCPU_HOSTS=a 4 b 2 ;"),
            "q lab 6 0");
  const std::string task =
      "JOB_ID=1;QUEUE=q;SGE_ACCOUNT=lab;NSLOTS=4;SGE_TASK_ID=3;SGE_TASK_FIRST=1;SGE_TASK_LAST=9;"
      "SGE_TASK_STEPSIZE=2;SGE_JOB_SPOOL_DIR=/spool/active_jobs/1.3";
  EXPECT_EQ(ClaimsWith(task + ";"), "q lab 4 5");
  EXPECT_EQ(ClaimsWith(task + "/1.node2;"), "  0 5");
}

TEST(GridEngineTest, LowerCaseUnitsAreDecimal) {
  EXPECT_EQ(ParseGeMemory("2g"), 2'000'000'000);
  EXPECT_EQ(ParseGeMemory("1.5G"), 3 * kGiB / 2);
  EXPECT_EQ(ParseGeMemory("INFINITY"), std::nullopt);
}

}  // namespace
}  // namespace jobtop
