#include "gather/gather_runs.h"

#include <gmock/gmock.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "model/advice/assess.h"
#include "model/efficiency.h"
#include "schedulers/slurm/slurm_scheduler.h"
#include "schedulers/slurm/slurm_traits.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using testing::ElementsAre;

constexpr double kDay = 86400;

// Each source says what the test has put there.
class GatherRunsTest : public testing::Test, public JobSources {
 public:
  FactsList AskController() override { return controller_; }
  std::vector<v1::Facts> EarlierAnswer() override { return earlier_; }
  absl::Status AskAccounting(const std::function<void(v1::Facts)>& sink) override {
    ++history_queries_;
    for (const v1::Facts& facts : accounting_.value_or(std::vector<v1::Facts>())) sink(facts);
    return accounting_.status();
  }
  absl::StatusOr<std::vector<NodeAnswer>> AskArchive(
      const std::vector<std::string>& /*job_ids*/) override {
    ++history_queries_;
    return archive_;
  }
  absl::Status ReadArchive(const std::vector<std::string>& job_ids,
                           const AnswerSink& sink) override {
    const absl::Status status = JobSources::ReadArchive(job_ids, sink);
    return status.ok() ? end_of_archive_ : status;
  }
  void AskNodes(const std::vector<v1::Facts>& attempts, const AnswerSink& sink) override {
    std::vector<NodeAnswer> answers;
    for (const v1::Facts& facts : attempts) {
      for (const std::string& host : facts.hosts()) {
        const auto node = nodes_.find(host);
        answers.push_back({.name = host, .report = absl::UnavailableError("it is down")});
        if (node != nodes_.end()) answers.back().report = node->second;
      }
    }
    sink(std::move(answers));
    sink(later_pages_);
  }
  void AskNodesForKeptStacks(const std::vector<v1::Facts>& attempts,
                             const AnswerSink& sink) override {
    asked_for_stacks_ += attempts.size();
    sink(nodes_with_stacks_);
  }
  void AskArchiveForKeptStacks(const std::vector<std::string>& /*job_ids*/,
                               const AnswerSink& sink) override {
    sink(archive_with_stacks_);
  }
  const Scheduler* scheduler() const override { return &slurm_; }

 protected:
  // An attempt on n1 that ran for 100 s.
  static v1::Facts Attempt(const std::string& ids, double start, const std::string& more = "") {
    auto facts = FromText<v1::Facts>(absl::StrCat(
        "scheduler: 'slurm' uid: 1000 hosts: 'n1' host_cpus: 4 allocation { cpus: 4 } ", ids));
    facts.set_state(v1::JOB_STATE_COMPLETED);
    facts.set_submit_time(start - 10);
    facts.set_start_time(start);
    facts.set_end_time(start + 100);
    facts.MergeFrom(FromText<v1::Facts>(more));
    return facts;
  }

  v1::Part& AddPart(const v1::Facts& facts, v1::NodeReport& report) {
    v1::Part& part = *report.add_parts()->mutable_part();
    part = FromText<v1::Part>(
        "closed: true role: ROLE_LEADER usage { cpu_seconds: 100 memory_peak_bytes: 1000 }");
    part.set_scheduler(facts.scheduler());
    part.set_job_id(facts.job_id());
    part.set_uid(facts.uid());
    part.set_sequence(++sequence_);
    part.set_start_time(facts.start_time());
    part.set_end_time(facts.end_time());
    return part;
  }

  v1::NodeReport& ArchivedNode() {
    if (!archive_.ok())
      archive_ = std::vector<NodeAnswer>{{.name = "n1", .report = v1::NodeReport()}};
    return *archive_->front().report;
  }

  void Archive(const v1::Facts& facts) {
    AddPart(facts, ArchivedNode());
    *ArchivedNode().add_facts() = facts;
  }

  GatheredRuns Gather(const std::string& id) {
    return GatherRuns({.job = {.id = id, .node_id = id}}, *this);
  }

  std::vector<std::string> DisplayIds(const std::string& id) {
    std::vector<std::string> ids;
    for (const v1::Run& run : Gather(id).runs) ids.push_back(run.facts().display_id());
    return ids;
  }

  const std::string job_ = "job_id: '7' display_id: '7'";
  FactsList controller_ = std::vector<v1::Facts>();
  std::vector<v1::Facts> earlier_;
  FactsList accounting_ = absl::UnimplementedError("");
  absl::StatusOr<std::vector<NodeAnswer>> archive_ = absl::UnimplementedError("");
  std::map<std::string, v1::NodeReport> nodes_;
  absl::Status end_of_archive_;  // How the archive's answer ends, after its first page.
  std::vector<NodeAnswer> later_pages_;
  int history_queries_ = 0;
  std::vector<NodeAnswer> nodes_with_stacks_;
  std::vector<NodeAnswer> archive_with_stacks_;
  size_t asked_for_stacks_ = 0;

 private:
  SlurmScheduler slurm_{Config::Scheduler()};
  uint64_t sequence_ = 0;
};

TEST_F(GatherRunsTest, JobThatLacksNothingCostsNoQueryOfItsHistory) {
  controller_ = std::vector{Attempt(job_, 1000)};
  AddPart(controller_->front(), nodes_["n1"]);
  EXPECT_TRUE(IsComplete(Gather("7").runs.at(0)));
  EXPECT_EQ(history_queries_, 0);
}

TEST_F(GatherRunsTest, ArraysThatHadOneIdStayApart) {
  Archive(Attempt("job_id: '8' display_id: '7_1'", 1000));
  Archive(Attempt("job_id: '9' display_id: '7_9'", 1000));
  Archive(Attempt("job_id: '8' display_id: '7_1'", 200 * kDay));
  Archive(Attempt("job_id: '7' display_id: '7_2'", 260 * kDay,
                  absl::StrCat("submit_time: ", 200 * 86400 - 10)));
  EXPECT_THAT(DisplayIds("7"), ElementsAre("7_1", "7_2"));
  EXPECT_EQ(Gather("7").runs.at(0).facts().start_time(), 200 * kDay);
}

TEST_F(GatherRunsTest, RequeuedTaskDoesNotPartFromItsArray) {
  const v1::Facts early = Attempt("job_id: '8' display_id: '7_1'", 1000);
  const v1::Facts requeued = Attempt("job_id: '7' display_id: '7_2'", 5 * kDay, "restarts: 1");
  controller_ = std::vector{requeued};
  AddPart(requeued, nodes_["n1"]);
  Archive(early);
  EXPECT_THAT(DisplayIds("7"), ElementsAre("7_1", "7_2"));
}

TEST_F(GatherRunsTest, TaskThatIsRequeuedAfterItsArraysEndKeepsTheOthers) {
  const std::string task = "job_id: '7' display_id: '7_2'";
  accounting_ =
      std::vector{Attempt("job_id: '8' display_id: '7_1'", 1000),
                  Attempt(task, 1000, "state: JOB_STATE_FAILED"), Attempt(task, 2 * kDay)};
  EXPECT_THAT(DisplayIds("7"), testing::UnorderedElementsAre("7_1", "7_2", "7_2"));
}

TEST_F(GatherRunsTest, AnotherSchedulersJobIsNoEarlierAttempt) {
  controller_ = std::vector{Attempt(job_, 1000, "restarts: 1")};
  AddPart(Attempt(job_, 890, "scheduler: 'pbs'"), nodes_["n1"]);
  AddPart(controller_->front(), nodes_["n1"]);
  const std::vector<v1::Run> runs = Gather("7").runs;
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].usage().cpu_seconds(), 100);
}

TEST_F(GatherRunsTest, AttemptsThatFollowAtOnceKeepTheirOwnParts) {
  const v1::Facts first = Attempt(job_, 1000, "state: JOB_STATE_REQUEUED");
  const v1::Facts second = Attempt(job_, 1105, "submit_time: 1100");
  accounting_ = std::vector{first, second};
  AddPart(first, nodes_["n1"]);
  AddPart(second, nodes_["n1"]);
  const std::vector<v1::Run> runs = Gather("7").runs;
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].usage().cpu_seconds(), 100);
  EXPECT_EQ(runs[1].usage().cpu_seconds(), 100);
  EXPECT_EQ(runs[1].facts().restarts(), 1);
}

TEST_F(GatherRunsTest, EndingComesFromAccountingAndTheRequestFromTheNode) {
  accounting_ =
      std::vector{Attempt(job_, 1000, "state: JOB_STATE_FAILED exit_code: 3 accounted {}")};
  AddPart(accounting_->front(), nodes_["n1"]);
  *nodes_["n1"].add_facts() =
      Attempt(job_, 1000, "state: JOB_STATE_ENDED request { tasks: 4 exclusive: true }");
  const v1::Facts facts = Gather("7").runs.at(0).facts();
  EXPECT_EQ(std::tuple(facts.state(), facts.exit_code()), std::tuple(v1::JOB_STATE_FAILED, 3));
  EXPECT_EQ(facts.request().tasks(), 4);
  EXPECT_TRUE(facts.request().exclusive());
}

TEST_F(GatherRunsTest, RequestThatNoSchedulerHasComesFromTheEnvironment) {
  accounting_ = std::vector{Attempt(job_, 1000, "accounted {}")};
  *AddPart(accounting_->front(), nodes_["n1"]).mutable_claims() =
      FromText<v1::Claims>("tasks: 4 cpus_per_task: 1");
  EXPECT_EQ(Gather("7").runs.at(0).facts().request().tasks(), 4);
}

TEST_F(GatherRunsTest, OldAnswerOfASilentControllerGivesNoLimitAndNoGrade) {
  earlier_ = {Attempt(job_, 1000, "state: JOB_STATE_RUNNING time_limit_seconds: 60")};
  controller_ = absl::UnavailableError("Slurm did not answer; try again");
  AddPart(earlier_.front(), nodes_["n1"]);
  const v1::Run run = Gather("7").runs.at(0);
  EXPECT_FALSE(run.facts().has_time_limit_seconds());
  ASSERT_EQ(run.unanswered_size(), 1);
  EXPECT_EQ(run.unanswered(0).problem(), "Slurm did not answer");
  EXPECT_EQ(Assess(run, {}, kSlurmTraits).grade(), "");
  EXPECT_TRUE(Assess(run, {}, kSlurmTraits).advice().empty());
}

TEST_F(GatherRunsTest, CheckpointStandsInOnlyOnceTheJobHasEnded) {
  v1::Facts facts = Attempt(job_, 1000, "state: JOB_STATE_RUNNING restarts: 1");
  AddPart(facts, ArchivedNode()).set_closed(false);
  ArchivedNode().mutable_node()->set_complete_since_time(kDay);
  facts.clear_end_time();
  controller_ = std::vector{facts};
  EXPECT_EQ(Gather("7").runs.at(0).nodes(0).problem(), "it is down");

  controller_ = std::vector{Attempt(job_, 1000, "state: JOB_STATE_NODE_FAIL")};
  const v1::Run run = Gather("7").runs.at(0);
  EXPECT_EQ(run.nodes(0).interrupted_time(), 1100);
  EXPECT_EQ(run.usage().cpu_seconds(), 100);
  EXPECT_FALSE(IsComplete(run));
}

TEST_F(GatherRunsTest, TasksThatNoSourceHasAreCounted) {
  controller_ = std::vector{Attempt("job_id: '7' display_id: '7_3'", 1000)};
  AddPart(controller_->front(), nodes_["n1"]).mutable_claims()->set_array_size(3);
  accounting_ = absl::UnavailableError("sacct failed; try again");
  EXPECT_EQ(Gather("7").missing_tasks, "nothing is known of 2 of this array's tasks: sacct failed");
}

TEST_F(GatherRunsTest, TaskThatTheControllerOnlyNamesComesFromTheArchiveOrIsMissed) {
  const v1::Facts last = Attempt("job_id: '7[2]' display_id: '7[2]'", 1000);
  controller_ = std::vector{
      FromText<v1::Facts>("job_id: '7[1]' display_id: '7[1]' state: JOB_STATE_ENDED"), last};
  AddPart(last, nodes_["n1"]);
  EXPECT_EQ(Gather("7").missing_tasks, "nothing is known of 1 of this array's tasks");
  Archive(Attempt("job_id: '7[1]' display_id: '7[1]'", 995));
  EXPECT_THAT(DisplayIds("7"), ElementsAre("7[1]", "7[2]"));
  EXPECT_EQ(Gather("7").missing_tasks, "");
}

TEST_F(GatherRunsTest, ArchiveThatBreaksOffLeavesTheArrayInDoubt) {
  Archive(Attempt("job_id: '8' display_id: '7_1'", 1000));
  EXPECT_EQ(Gather("7").missing_tasks, "");
  end_of_archive_ = absl::UnavailableError("the archive is down; try again");
  EXPECT_EQ(Gather("7").missing_tasks,
            "some of this array's tasks may be missing, because an answer broke off: the archive "
            "is down");
}

TEST_F(GatherRunsTest, NodeThatBreaksOffIsNotTakenForIdle) {
  controller_ = std::vector{Attempt(job_, 1000, "hosts: 'n2' host_cpus: 4")};
  AddPart(controller_->front(), nodes_["n1"]);
  nodes_["n2"] = {};
  EXPECT_EQ(Gather("7").runs.at(0).nodes(1).status(), v1::NODE_STATUS_IDLE);
  later_pages_ = {{.name = "n2", .report = absl::UnavailableError("it is down")}};
  EXPECT_EQ(Gather("7").runs.at(0).nodes(1).problem(), "it is down");
  later_pages_[0].report = FromText<v1::NodeReport>("node { complete_since_time: 2000 }");
  EXPECT_EQ(Gather("7").runs.at(0).nodes(1).status(), v1::NODE_STATUS_MISSING);
}

TEST_F(GatherRunsTest, LargeArrayStaysApartFromAnEarlierOneWithItsId) {
  constexpr int kTasks = 1500;
  for (int task = 0; task < kTasks; ++task) {
    Archive(Attempt(absl::StrCat("job_id: '", 10000 + task, "' display_id: '7_", task, "'"), 1000));
    Archive(Attempt(absl::StrCat("job_id: '", 10700 + task, "' display_id: '7_", task, "'"),
                    200 * kDay + task, absl::StrCat("submit_time: ", 200 * 86400)));
  }
  const std::vector<v1::Run> runs = Gather("7").runs;
  ASSERT_EQ(runs.size(), kTasks);
  for (int task = 0; task < kTasks; ++task) {
    ASSERT_EQ(runs[task].facts().display_id(), absl::StrCat("7_", task));
    ASSERT_EQ(runs[task].facts().start_time(), 200 * kDay + task);
    ASSERT_EQ(runs[task].usage().cpu_seconds(), 100);
  }
}

std::vector<NodeAnswer> WithKeptStacks(v1::NodeReport report) {
  *report.mutable_parts(0)->mutable_part()->add_kept_stacks() =
      FromText<v1::Stacks>("reason: STACK_REASON_TIME_LIMIT groups { count: 3 }");
  return {{.name = "n1", .report = std::move(report)}};
}

TEST_F(GatherRunsTest, StacksAreAskedForOnlyIfSomeWereKeptAndTheJobDidNotEndWell) {
  const v1::Facts timed_out = Attempt(job_, kDay, "state: JOB_STATE_TIMEOUT");
  controller_ = {{timed_out}};
  v1::Part& part = AddPart(timed_out, nodes_["n1"]);
  Gather("7");
  part.set_stacks_were_kept(true);
  controller_ = {{Attempt(job_, kDay)}};
  EXPECT_FALSE(Gather("7").runs.at(0).stacks_were_kept());
  EXPECT_EQ(asked_for_stacks_, 0);

  controller_ = {{timed_out}};
  const v1::Run without = Gather("7").runs.at(0);
  EXPECT_TRUE(without.kept_stacks().empty() && without.unanswered().empty() && IsComplete(without));
  nodes_with_stacks_ = WithKeptStacks(nodes_["n1"]);
  EXPECT_EQ(Gather("7").runs.at(0).kept_stacks(0).groups(0).count(), 3);
}

TEST_F(GatherRunsTest, StacksInTheArchiveSpareTheNodes) {
  Archive(Attempt(job_, kDay, "state: JOB_STATE_TIMEOUT"));
  ArchivedNode().mutable_parts(0)->mutable_part()->set_stacks_were_kept(true);
  archive_with_stacks_ = WithKeptStacks(ArchivedNode());
  EXPECT_EQ(Gather("7").runs.at(0).kept_stacks(0).groups(0).count(), 3);
  EXPECT_EQ(asked_for_stacks_, 0);
}

}  // namespace
}  // namespace jobtop
