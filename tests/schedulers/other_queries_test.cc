// The queries of PBS, Grid Engine and LSF, against scripts that stand in for their commands.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/posix.h"
#include "schedulers/gridengine/ge_scheduler.h"
#include "schedulers/lsf/lsf_scheduler.h"
#include "schedulers/pbs/pbs_scheduler.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The scripts are the only commands in PATH, so they can use only what is built into the shell.
class OtherQueriesTest : public testing::Test {
 protected:
  using Jobs = absl::StatusOr<std::vector<v1::Facts>>;

  OtherQueriesTest() {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    setenv("PATH", folder_.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  }

  ~OtherQueriesTest() override {
    setenv("PATH", path_.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    std::filesystem::remove_all(folder_);
  }

  void Script(const std::string& command, const std::string& text) const {
    const std::string path = folder_ + "/" + command;
    std::ofstream(path) << "#!/bin/sh\ncase $1 in --version|-V|-help) echo v1; exit;; esac\n"
                        << "echo " << command << " \"$*\" >>" << folder_ << "/calls\n"
                        << text << '\n';
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  }

  void Fail(const std::string& command, const std::string& errors) const {
    Script(command, "echo '" + errors + "' >&2; exit 1");
  }

  std::vector<std::string> Calls() const {
    return absl::StrSplit(ReadSettings(folder_ + "/calls"), '\n', absl::SkipEmpty());
  }

  // The ids, or else the error.
  static std::vector<std::string> Ids(const Jobs& jobs) {
    if (!jobs.ok()) return {jobs.status().ToString()};
    std::vector<std::string> ids;
    for (const v1::Facts& facts : *jobs) ids.push_back(facts.job_id());
    return ids;
  }

  // Each name, after a "!" if the host is down. Or else the error.
  static std::vector<std::string> Hosts(const Scheduler& scheduler) {
    const absl::StatusOr<std::vector<SchedulerHost>> hosts = scheduler.ListHosts();
    if (!hosts.ok()) return {hosts.status().ToString()};
    std::vector<std::string> names;
    for (const SchedulerHost& host : *hosts) names.push_back((host.is_up ? "" : "!") + host.name);
    return names;
  }

  static v1::Facts StartedIn(const std::string& queue) {
    v1::Facts facts;
    facts.set_start_time(1e9);
    facts.set_queue(queue);
    return facts;
  }

  const std::string path_ = Environment("PATH");
  std::string folder_ = testing::TempDir() + "jobtop-XXXXXX";
  const JobReference job_{.id = "7", .node_id = "7"};
  const PbsScheduler pbs_{60};
  const GeScheduler ge_{60};
  const LsfScheduler lsf_{60};
  const std::vector<const Scheduler*> all_ = {&pbs_, &ge_, &lsf_};
};

TEST_F(OtherQueriesTest, NoFailureIsAnAnswer) {
  for (const char* command : {"qstat", "qselect", "pbsnodes", "qconf", "qhost", "qacct", "bjobs",
                              "bacct", "bparams", "bqueues", "bhosts"})
    Fail(command, "libssl.so not found");
  for (const Scheduler* scheduler : all_) {
    v1::Facts facts = StartedIn("short");
    for (const absl::Status& status :
         {scheduler->FindJob(job_).status(), scheduler->AddDetails(facts),
          scheduler->ListJobs(0).status(), scheduler->ListJobs(std::nullopt).status(),
          scheduler->ListRunningJobs(0).status(), scheduler->ListHosts().status()})
      EXPECT_THAT(status.ToString(), testing::ContainsRegex("^UNAVAILABLE.*libssl"));
    const std::vector<v1::Diagnosis> found = scheduler->DiagnoseNode("n1");
    ASSERT_FALSE(found.empty()) << scheduler->name();
    EXPECT_EQ(found[0].severity(), v1::SEVERITY_ERROR);
    EXPECT_THAT(found[0].found(), HasSubstr("libssl"));
  }
  for (const Scheduler* scheduler : {all_[1], all_[2]}) {
    EXPECT_TRUE(absl::IsUnavailable(scheduler->FindAccounted(job_).status()));
    EXPECT_EQ(scheduler->Diagnose().at(0).severity(), v1::SEVERITY_ERROR);
  }
}

TEST_F(OtherQueriesTest, OutputThatIsNotUnderstoodNamesTheVersion) {
  for (const char* command : {"qstat", "qselect", "pbsnodes", "qconf", "qhost", "qacct", "bjobs",
                              "bacct", "bparams", "bqueues", "bhosts"})
    Script(command, "echo 'Some future format'");
  const auto not_understood = testing::ContainsRegex("cannot understand.*version 'v1'");
  for (const Scheduler* scheduler : all_) {
    v1::Facts facts = StartedIn("short");
    for (const absl::Status& status :
         {scheduler->FindJob(job_).status(), scheduler->AddDetails(facts),
          scheduler->ListRunningJobs(0).status(), scheduler->ListHosts().status()})
      EXPECT_THAT(status.ToString(), not_understood) << scheduler->name();
  }
  EXPECT_THAT(Ids(ge_.FindAccounted(job_)), ElementsAre(not_understood));
  EXPECT_THAT(Ids(lsf_.FindAccounted(job_)), ElementsAre(not_understood));
}

TEST_F(OtherQueriesTest, QueueThatIsGoneOrIsNoNameLeavesTheLimitsUnknown) {
  Fail("qstat", "qstat: Unknown queue old");
  Fail("qconf", "No cluster queue or queue instance matches the phrase \"old\"");
  Fail("bqueues", "old: No such queue");
  for (const Scheduler* scheduler : all_) {
    for (const char* queue : {"old", "-x", "short@elsewhere", "*", ""}) {
      v1::Facts facts = StartedIn(queue);
      EXPECT_EQ(scheduler->AddDetails(facts), absl::OkStatus());
      EXPECT_FALSE(facts.has_limits());
    }
  }
  EXPECT_THAT(Calls(), ElementsAre("qstat -Q -f old", "qconf -sq old", "bqueues -l old"));
}

TEST_F(OtherQueriesTest, AccountingThatTheHostLacksIsNotAnUnknownJob) {
  EXPECT_TRUE(absl::IsUnimplemented(ge_.FindAccounted(job_).status()));
  EXPECT_TRUE(absl::IsUnimplemented(lsf_.FindAccounted(job_).status()));
  Script("qacct", "echo 'no jobs running since startup'; exit 1");
  Fail("bacct", "lsb.acct: No such file or directory");
  EXPECT_TRUE(absl::IsUnimplemented(ge_.FindAccounted(job_).status()));
  EXPECT_TRUE(absl::IsUnimplemented(lsf_.FindAccounted(job_).status()));
  Fail("qacct", "error: job id 7 not found");
  Script("bacct", "echo 'Accounting information about jobs that are:'");
  EXPECT_THAT(Ids(ge_.FindAccounted(job_)), IsEmpty());
  EXPECT_THAT(Ids(lsf_.FindAccounted(job_)), IsEmpty());
}

TEST_F(OtherQueriesTest, AccountingGivesEveryAttempt) {
  Script("qacct",
         R"(printf '====\njobnumber 7\nstart_time %s\nfailed %s\n' 1800000000 25 1800000500 0)");
  Script("bparams", "");
  Script("bacct", R"(printf 'Job <7>, Status <%s>\n%s\n' EXIT \
      'Jan 1 10:00: Completed <exit>; TERM_REQUEUE_OWNER: requeued.' DONE '')");
  for (const Scheduler* scheduler : {all_[1], all_[2]}) {
    const Jobs attempts = scheduler->FindAccounted(job_);
    ASSERT_TRUE(attempts.ok()) << attempts.status();
    ASSERT_EQ(attempts->size(), 2);
    EXPECT_EQ(attempts->front().state(), v1::JOB_STATE_REQUEUED);
    EXPECT_EQ(attempts->back().state(), v1::JOB_STATE_COMPLETED);
  }
}

TEST_F(OtherQueriesTest, PbsLetsTheServerSelectRunningJobs) {
  Script("qselect", "echo 7.head; echo '8[2].head'");
  Script("qstat", R"(echo '{"Jobs": {"7.head": {"job_state": "R", "euser": "root"},
      "8[2].head": {"job_state": "R", "euser": "root"}}}')");
  EXPECT_THAT(Ids(pbs_.ListRunningJobs(0)), ElementsAre("7", "8[2]"));
  EXPECT_THAT(Calls(),
              ElementsAre("qselect -u root -s R -T", "qstat -f -t -F json -E 7.head 8[2].head"));
  // Without an id, qstat would list the whole server.
  Script("qselect", "");
  EXPECT_THAT(Ids(pbs_.ListRunningJobs(0)), IsEmpty());
  EXPECT_EQ(Calls().size(), 3);
}

TEST_F(OtherQueriesTest, PbsThatHasNoJsonIsReadAsText) {
  Script("qstat", R"(case $* in *json*) echo 'usage: qstat' >&2; exit 2;; esac
      printf 'Job Id: 7.head\n    job_state = Q\n')");
  EXPECT_THAT(Ids(pbs_.FindJob(job_)), ElementsAre("7"));
}

TEST_F(OtherQueriesTest, PbsFailureOfTheQueryForAnArrayIsNotAnUnknownJob) {
  Script("qstat", R"(case $* in *]) echo 'qstat: cannot connect' >&2; exit 255;; esac
      echo 'qstat: Unknown Job Id 7.head' >&2; exit 153)");
  EXPECT_THAT(Ids(pbs_.FindJob(job_)), ElementsAre(HasSubstr("cannot connect")));
}

TEST_F(OtherQueriesTest, PbsListsHostsAndWhetherTheyAreUp) {
  Script("pbsnodes", R"(printf '%s\n     state = %s\n     %s\n\n' a free '' b offline,job-busy '' \
      c state-unknown,down '' 'd[0]' '<various>' 'resources_available.host = d' \
      e free 'power_state = Hibernate')");
  EXPECT_THAT(Hosts(pbs_), ElementsAre("a", "b", "!c", "d", "!e"));
  Script("pbsnodes", R"(printf 'a\n     state = melting\n')");
  EXPECT_THAT(Hosts(pbs_), ElementsAre(HasSubstr("'melting'")));
  Fail("pbsnodes", "pbsnodes: Server has no node list");
  EXPECT_THAT(Hosts(pbs_), IsEmpty());
}

TEST_F(OtherQueriesTest, GridEngineFindsARunningTaskWithoutTheJobsThatWait) {
  Script("qstat", R"(if [ $1 = -j ]; then
      echo '<detailed_job_info><djob_info><element><JB_job_number>7</JB_job_number>
          <JB_owner>root</JB_owner></element></djob_info></detailed_job_info>'
    else
      echo '<job_info><queue_info>'
      printf '<job_list><JB_job_number>%s</JB_job_number><state>r</state></job_list>' 7 8
      echo '</queue_info></job_info>'
    fi)");
  EXPECT_THAT(Ids(ge_.FindJob({.id = "7.1", .node_id = "7.1"})), ElementsAre("7.1"));
  EXPECT_THAT(Calls(), ElementsAre("qstat -j 7 -xml", "qstat -g t -r -xml -s rs -u root"));
}

TEST_F(OtherQueriesTest, GridEngineListsHostsAndWhetherTheyAreUp) {
  Script("qhost", R"(echo '<qhost>'
      printf '<host name="%s"><hostvalue name="mem_used">%s</hostvalue></host>' global - a 1.5G b -
      echo '</qhost>')");
  EXPECT_THAT(Hosts(ge_), ElementsAre("a", "!b"));
}

TEST_F(OtherQueriesTest, LsfAsksForOneJobOrForRunningOnes) {
  Script("bparams", "");
  Script("bjobs", R"(echo '{"RECORDS": [{"JOBID": "7", "ERROR": "Job <7> is not found"}]}')");
  EXPECT_THAT(Ids(lsf_.FindJob({.id = "0", .node_id = "0"})), IsEmpty());
  EXPECT_THAT(Calls(), IsEmpty());
  EXPECT_THAT(Ids(lsf_.FindJob(job_)), IsEmpty());
  EXPECT_THAT(lsf_.DiagnoseNode("n1"), IsEmpty());
  Script("bjobs", R"(echo '{"RECORDS": [{"JOBID": "7", "STAT": "RUN", "USER": "root"}]}')");
  EXPECT_THAT(Ids(lsf_.ListRunningJobs(0)), ElementsAre("7"));
  EXPECT_THAT(Calls().back(), testing::EndsWith("-json -r -u root"));
}

TEST_F(OtherQueriesTest, LsfGivesNoJobWhoseMemoryItCouldMisread) {
  Fail("bparams", "LSF is down");
  Script("bjobs", R"(echo '{"RECORDS": [{"JOBID": "7", "STAT": "RUN"}]}')");
  EXPECT_THAT(Ids(lsf_.FindJob(job_)), ElementsAre(HasSubstr("bparams failed")));
}

TEST_F(OtherQueriesTest, LsfListsHostsAndWhetherTheyAreUp) {
  Script("bhosts", R"(printf '%s  %s  -  %s  0\n' HOST_NAME STATUS MAX master closed_Full 0 \
      a ok 8 b closed_Adm 8 c unavail 8 d closed_Power -)");
  EXPECT_THAT(Hosts(lsf_), ElementsAre("a", "b", "!c", "!d"));
}

}  // namespace
}  // namespace jobtop
