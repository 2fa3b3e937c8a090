#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "common/rule_ids.h"
#include "model/advice/assess.h"
#include "model/advice/low_use.h"
#include "model/advice/rules.h"
#include "model/efficiency.h"
#include "model/ending.h"
#include "schedulers/slurm/slurm_directives.h"
#include "tests/model/sample_run.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string GradeOf(const SampleRun& sample) { return Assess(sample.Build(), {}).grade(); }

std::vector<std::string> RulesOf(const v1::Run& run, const Config& config = {}) {
  std::vector<std::string> ids;
  const v1::Assessment assessment = Assess(run, config);
  for (const v1::Advice& advice : assessment.advice()) ids.push_back(advice.id());
  return ids;
}

// The text and directives of one rule.
std::string Said(const v1::Run& run, const std::string& id) {
  const v1::Assessment assessment = Assess(run, {});
  for (const v1::Advice& advice : assessment.advice()) {
    if (advice.id() == id)
      return advice.text() + "|" +
             absl::StrJoin(SlurmDirectives(run.facts(), advice.change(), advice.change()), "|");
  }
  return "";
}

SampleRun SerialOnSixteen() {
  return {.nodes = {{{1, 1, 2.2}}}, .cpus = 16, .memory_gib = 100, .limit_seconds = 86400};
}

TEST(GradeTest, RewardsUseOfWhatWasHeld) {
  EXPECT_EQ(GradeOf({.nodes = {{{1, 128, 10}}}, .cpus = 256, .threads_per_core = 2}), "A");
  EXPECT_EQ(GradeOf({.nodes = {{{1, 1, 380}}}, .exclusive = true}), "A");
  EXPECT_EQ(GradeOf({.nodes = {{{1, 1, 0.1}}}, .cpus = 1, .memory_gib = 4}), "A");
  EXPECT_EQ(GradeOf({.nodes = {{{0.02, 1, 48}, {0.98, 0.01, 1}}}, .cpus = 16, .memory_gib = 64}),
            "G");
  EXPECT_EQ(GradeOf({.nodes = {{{1, 0.01, 48}}}, .cpus = 16, .memory_gib = 64}), "F");
  for (const auto& [busy, grade] : {std::pair(90, "A"),
                                    {89, "B"},
                                    {80, "B"},
                                    {65, "C"},
                                    {50, "D"},
                                    {35, "E"},
                                    {20, "F"},
                                    {19, "G"}})
    EXPECT_EQ(GradeOf({.nodes = {{{1, 1.0 * busy, 1}}}, .cpus = 100, .memory_gib = 4}), grade)
        << busy;
}

TEST(GradeTest, VerdictOfAnADoesNotContradictAdviceToAskForLess) {
  SampleRun sample{.nodes = {{{1, 16, 56}}}, .cpus = 16, .memory_gib = 70};
  EXPECT_EQ(Assess(sample.Build(), {}).verdict(), "The job made full use of what it asked for.");
  sample.nodes = {{{1, 16, 1}}};
  const v1::Assessment assessment = Assess(sample.Build(), {});
  EXPECT_EQ(assessment.grade(), "A");
  EXPECT_EQ(assessment.verdict(), "The job used its resources well, but could ask for less.");
}

TEST(GradeTest, JobThatWentOverItsLimitsIsToldSo) {
  const SampleRun sample{
      .nodes = {{{1, 16, 210}}}, .cpus = 16, .memory_gib = 70, .limit_seconds = 3600};
  const v1::Assessment assessment = Assess(sample.Build(), {});
  EXPECT_EQ(assessment.verdict(), "The job used more memory than it asked for.");
  EXPECT_THAT(assessment.DebugString(),
              testing::AllOf(testing::HasSubstr("went over its limit of 70G."),
                             testing::HasSubstr("went over its limit of 01:00:00.")));
}

TEST(GradeTest, UnknownRunTimeIsNotCalledShort) {
  v1::Run run = SampleRun{.nodes = {{{1, 16, 56}}}}.Build();
  run.clear_wall_seconds();
  EXPECT_EQ(Assess(run, {}).reason(),
            "There is no grade, because it is not known how long the job ran.");
}

TEST(GradeTest, BadPracticeCostsALetter) {
  EXPECT_EQ(GradeOf({.nodes = {{{1, 128, 10}}}, .limit_seconds = 72000}), "B");
}

TEST(GradeTest, NoneForFailedKilledShortOrPartialJobs) {
  for (const v1::JobState state : {v1::JOB_STATE_FAILED, v1::JOB_STATE_CANCELLED,
                                   v1::JOB_STATE_NODE_FAIL, v1::JOB_STATE_COMPLETING}) {
    SampleRun sample = SerialOnSixteen();
    sample.state = state;
    EXPECT_EQ(GradeOf(sample), "");
    EXPECT_THAT(RulesOf(sample.Build()), IsEmpty());
  }
  EXPECT_EQ(GradeOf({.nodes = {{{1, 128, 10}}}, .wall_seconds = 59}), "");
  v1::Run run = SerialOnSixteen().Build();
  *run.add_nodes() = FromText<v1::RunNode>("name: 'n2' status: NODE_STATUS_MISSING");
  EXPECT_THAT(Assess(run, {}).reason(), HasSubstr("only part of the job"));
  EXPECT_THAT(RulesOf(run), IsEmpty());
}

TEST(AdviceTest, OneBusyNodeInTwenty) {
  SampleRun sample{.nodes = {20, {{1, 0, 0}}}, .cpus = 36, .memory_gib = 72, .tasks_per_node = 36};
  sample.nodes[0] = {{1, 36, 50}};
  const v1::Run run = sample.Build();
  EXPECT_NEAR(CpuEfficiency(run).value_or(0), 0.05, 1e-9);
  EXPECT_EQ(GradeOf(sample), "G");
  EXPECT_THAT(RulesOf(run), ElementsAre("idle-nodes"));
  EXPECT_THAT(Said(run, "idle-nodes"),
              testing::ContainsRegex(
                  "19 of its 20 nodes idle.*#SBATCH --nodes=1.#SBATCH --ntasks=36.# and make any"));
}

TEST(AdviceTest, IdleSiblingThreadIsNoWaste) {
  const v1::Run run =
      SampleRun{.nodes = {{{1, 1, 1}}}, .cpus = 2, .memory_gib = 4, .threads_per_core = 2}.Build();
  EXPECT_EQ(CpuEfficiency(run), 0.5);
  EXPECT_EQ(CoreEfficiency(run), 1);
  EXPECT_EQ(Assess(run, {}).grade(), "A");
  EXPECT_THAT(RulesOf(run), IsEmpty());
}

TEST(AdviceTest, ShrinksInTheFormThatTheJobUsed) {
  SampleRun sample = SerialOnSixteen();
  EXPECT_THAT(RulesOf(sample.Build()), ElementsAre("less-memory", "fewer-cpus", "shorter-time"));
  EXPECT_THAT(Said(sample.Build(), "fewer-cpus"),
              testing::EndsWith("one thread does.|#SBATCH --cpus-per-task=1"));
  EXPECT_THAT(Said(sample.Build(), "less-memory"), testing::EndsWith("|#SBATCH --mem=3G"));
  EXPECT_THAT(Said(sample.Build(), "shorter-time"), testing::EndsWith("|#SBATCH --time=02:30:00"));
  sample.form = v1::MEMORY_FORM_PER_CPU;
  sample.memory_gib = 16;
  EXPECT_THAT(Said(sample.Build(), "fewer-cpus"),
              testing::EndsWith("task=1|#SBATCH --mem-per-cpu=3G"));
}

TEST(AdviceTest, UnknownEndingGetsNoGradeAndShrinksNothing) {
  SampleRun sample = SerialOnSixteen();
  sample.state = v1::JOB_STATE_ENDED;
  EXPECT_THAT(RulesOf(sample.Build()), IsEmpty());
  EXPECT_EQ(Assess(sample.Build(), {}).grade(), "");
}

TEST(AdviceTest, UnknownTasksGetNoOptionThatCouldMultiplyTheCpus) {
  v1::Run run = SampleRun{.nodes = {{{1, 8, 1}}}, .cpus = 32, .memory_gib = 2}.Build();
  run.mutable_facts()->mutable_request()->clear_tasks();
  EXPECT_THAT(Said(run, "fewer-cpus"),
              testing::EndsWith(".|# lower --ntasks or --cpus-per-task to get 8 CPUs in all"));
}

TEST(AdviceTest, ParallelPhaseKeepsItsCpus) {
  EXPECT_EQ(
      Said(SampleRun{.nodes = {{{0.6, 1, 1}, {0.4, 16, 1}}}, .cpus = 16, .memory_gib = 2}.Build(),
           "fewer-cpus"),
      "");
}

TEST(AdviceTest, WholeNodesMeanSharingOrFewerNodes) {
  v1::Run run = SampleRun{.nodes = {4, {{1, 20, 10}}}, .exclusive = true}.Build();
  EXPECT_THAT(Said(run, "fewer-cpus"),
              testing::EndsWith("task=20|#SBATCH --mem=13G|# and remove --exclusive"));
  run.mutable_facts()->mutable_limits()->set_whole_nodes(true);
  EXPECT_THAT(RulesOf(run), ElementsAre("fewer-cpus"));
  EXPECT_THAT(Said(run, "fewer-cpus"),
              testing::ContainsRegex("^Ask for 1 node. On average.*--nodes=1"));
}

TEST(AdviceTest, OomKillIsNamedEvenIfTheScriptSucceeded) {
  SampleRun sample = SerialOnSixteen();
  v1::Run run = sample.Build();
  run.mutable_usage()->set_oom_kills(1);
  *run.mutable_nodes(0)->mutable_first_oom_kill() =
      FromText<v1::OomKill>("kill_time: 1800000100 command: 'blast' command_is_certain: true");
  EXPECT_THAT(RulesOf(run), ElementsAre("more-memory"));
  EXPECT_THAT(Said(run, "more-memory"),
              testing::ContainsRegex("on n1 at 2027.*killed blast.*cannot tell.*--mem=200G$"));
  run.mutable_facts()->mutable_limits()->set_max_memory_per_node_bytes(100 * kGiB);
  EXPECT_THAT(Said(run, "more-memory"), testing::EndsWith("another queue.|"));
}

TEST(AdviceTest, TimeoutAsksForMoreWithinTheLimitButNotWhenInteractive) {
  v1::Run run = SampleRun{.nodes = {{{1, 128, 10}}},
                          .wall_seconds = 108000,
                          .limit_seconds = 108000,
                          .state = v1::JOB_STATE_TIMEOUT}
                    .Build();
  EXPECT_THAT(Said(run, "longer-time"), testing::EndsWith("--time=2-00:00:00"));
  run.mutable_facts()->mutable_request()->set_interactive(true);
  EXPECT_THAT(RulesOf(run), IsEmpty());
}

TEST(AdviceTest, WhatExplainsIdleCpusSilencesFewerCpus) {
  v1::Run run = SampleRun{.nodes = {{{1, 1, 1}}}, .cpus = 8, .memory_gib = 2}.Build();
  const auto with_survey = [&run](const std::string& text) {
    *run.mutable_nodes(0)->mutable_survey() = FromText<v1::Survey>("looks: 10 " + text);
    return RulesOf(run);
  };
  EXPECT_THAT(with_survey("busy_threads: 10"), ElementsAre("fewer-cpus"));
  EXPECT_THAT(with_survey("busy_threads: 80 crowded_threads: 80 crowded_cpus: 10"),
              ElementsAre("bad-pinning"));
  EXPECT_THAT(with_survey("busy_threads: 640"), ElementsAre("oversubscribed"));
  EXPECT_THAT(with_survey("blocked: 60"), ElementsAre("io-bound"));
}

TEST(AdviceTest, NoticesHowAJobBehaves) {
  EXPECT_THAT(RulesOf(SampleRun{.nodes = {{{1, 128, 9}}, {{1, 40, 9}}}}.Build()),
              ElementsAre("imbalance"));
  v1::Run tail = SampleRun{.nodes = {{{0.7, 128, 9}, {0.3, 1, 9}}}}.Build();
  EXPECT_THAT(RulesOf(tail), ElementsAre("idle-tail"));
  v1::Run session =
      SampleRun{.nodes = {{{0.1, 1, 1}, {0.9, 0, 1}}}, .cpus = 1, .memory_gib = 2}.Build();
  session.mutable_facts()->mutable_request()->set_interactive(true);
  EXPECT_THAT(RulesOf(session), ElementsAre("idle-session"));
  v1::Run forks = SampleRun{.nodes = {{{1, 128, 9}}}}.Build();
  *forks.add_commands() = FromText<v1::Command>("name: 'grep' count: 900000 cpu_seconds: 1800");
  EXPECT_THAT(RulesOf(forks), ElementsAre("many-short-processes"));

  v1::Run hung =
      SampleRun{.nodes = {{{1, 128, 9}}}, .limit_seconds = 7200, .state = v1::JOB_STATE_TIMEOUT}
          .Build();
  AddTotal(v1::QUANTITY_READ, SampleRun::kStart, SampleRun::kStart + 7200, 0,
           *hung.mutable_timeline());
  AddTotal(v1::QUANTITY_WRITE, SampleRun::kStart, SampleRun::kStart + 1800, 1e9,
           *hung.mutable_timeline());
  EXPECT_THAT(RulesOf(hung), ElementsAre("stalled"));
}

TEST(AdviceTest, TasksThatAllRanAreKept) {
  v1::Run run =
      SampleRun{.nodes = {{{1, 0.5, 1}}}, .cpus = 16, .memory_gib = 2, .tasks_per_node = 4}.Build();
  EXPECT_THAT(Said(run, "fewer-cpus"), HasSubstr("--ntasks=1"));
  v1::Step& step = *run.add_steps();
  step.set_name("0");
  step.set_start_time(SampleRun::kStart);
  step.set_end_time(SampleRun::kStart + 7000);
  run.add_commands()->set_count(4);
  EXPECT_THAT(Said(run, "fewer-cpus"), HasSubstr("Ask for 4 CPUs"));
  EXPECT_THAT(Said(run, "fewer-cpus"), testing::Not(HasSubstr("--ntasks")));
}

TEST(AdviceTest, SiteCanTurnThingsOffForOneQueue) {
  const absl::StatusOr<Config> config = ParseConfig(
      "[advice.queue.batch]\ngrades = false\ndisabled_rules = ['less-memory']\n"
      "[advice]\ncpu_efficiency = 0.01\nhelp_url = 'ask us'",
      "f", CheckSchedulerName);
  ASSERT_TRUE(config.ok()) << config.status();
  v1::Run run = SerialOnSixteen().Build();
  EXPECT_THAT(RulesOf(run, *config), ElementsAre("shorter-time"));
  EXPECT_EQ(Assess(run, *config).grade(), "");
  EXPECT_EQ(Assess(run, *config).help_url(), "ask us");
  run.mutable_facts()->set_queue("other");
  EXPECT_THAT(RulesOf(run, *config), ElementsAre("less-memory", "shorter-time"));
}

TEST(AdviceTest, ConfigurationKnowsEveryRule) {
  std::vector<absl::string_view> ids;
  for (const BehaviourRule& rule : BehaviourRules()) ids.emplace_back(rule.id);
  for (const BehaviourRule& rule : GpuRules()) ids.emplace_back(rule.id);
  for (const BehaviourRule& rule : LustreRules()) ids.emplace_back(rule.id);
  for (const BehaviourRule& rule : SymptomRules()) ids.emplace_back(rule.id);
  ids.emplace_back(kLowUseRuleId);
  for (const RequestRule& rule : RequestRules()) ids.emplace_back(rule.id);
  EXPECT_THAT(ids, testing::UnorderedElementsAreArray(kRuleIds));
}

TEST(EndingTest, TellsTheStateFromTheEvidence) {
  const auto state = [](const std::string& text, bool being_killed) {
    auto run =
        FromText<v1::Run>("facts { state: JOB_STATE_RUNNING time_limit_seconds: 60 } " + text);
    InferEnding(1, being_killed, run);
    return run.facts().state();
  };
  EXPECT_EQ(state("", false), v1::JOB_STATE_ENDED);
  EXPECT_EQ(state("script_exit {}", false), v1::JOB_STATE_COMPLETED);
  EXPECT_EQ(state("script_exit { wait_status: 768 }", false), v1::JOB_STATE_FAILED);
  EXPECT_EQ(state("script_exit {} usage { oom_kills: 1 }", false), v1::JOB_STATE_OUT_OF_MEMORY);
  EXPECT_EQ(state("script_exit { wait_status: 15 }", false), v1::JOB_STATE_CANCELLED);
  EXPECT_EQ(state("script_exit {}", true), v1::JOB_STATE_CANCELLED);
  EXPECT_EQ(state("wall_seconds: 75", true), v1::JOB_STATE_TIMEOUT);
}

}  // namespace
}  // namespace jobtop
