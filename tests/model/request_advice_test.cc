// Advice keeps the form of a request, stays within its limits, and says what its lines do.
#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "model/advice/assess.h"
#include "model/advice/rules.h"
#include "schedulers/slurm/slurm_directives.h"
#include "tests/model/sample_run.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

v1::Run RunWithFacts(const SampleRun& sample, const std::string& facts) {
  v1::Run run = sample.Build();
  run.mutable_facts()->MergeFrom(FromText<v1::Facts>(facts));
  return run;
}

// The text and the lines of one rule, or "" if it does not speak.
std::string Advised(const v1::Run& run, const std::string& id) {
  const v1::Assessment assessment = Assess(run, {});
  v1::Change all;
  for (const v1::Advice& advice : assessment.advice()) all.MergeFrom(advice.change());
  for (const v1::Advice& advice : assessment.advice()) {
    if (advice.id() == id)
      return advice.text() + "|" +
             absl::StrJoin(SlurmDirectives(run.facts(), advice.change(), all), "|");
  }
  return "";
}

TEST(RequestAdviceTest, MemoryPerCpuCountsOnlyTheThreadsThatTheJobMayUse) {
  const v1::Run run = RunWithFacts({.nodes = {{{1, 16, 20}}},
                                    .cpus = 32,
                                    .memory_gib = 64,
                                    .threads_per_core = 2,
                                    .form = v1::MEMORY_FORM_PER_CPU},
                                   "request { cpus_per_task: 16 threads_per_core: 1 }");
  EXPECT_EQ(Advised(run, "less-memory"),
            "Ask for 1600M of memory for each CPU (25G in all). The job used up to 20.0 GiB of "
            "its 64G.|#SBATCH --mem-per-cpu=1600M");
}

TEST(RequestAdviceTest, FormsForEachGpuAreKept) {
  const v1::Run run = RunWithFacts(
      {.nodes = {{{1, 4, 8}}}, .cpus = 16, .memory_gib = 128, .form = v1::MEMORY_FORM_PER_GPU},
      "gpu_count: 2 request { cpus_per_task: 1 cpus_per_gpu: 8 options: 'gpus=2' }");
  EXPECT_THAT(Advised(run, "less-memory"), EndsWith(".|#SBATCH --mem-per-gpu=5G"));
  EXPECT_THAT(Advised(run, "fewer-cpus"), EndsWith(".|#SBATCH --cpus-per-gpu=2"));
}

TEST(RequestAdviceTest, FewerGpusLeaveTheJobItsMemoryAndCpus) {
  const v1::Run run = RunWithFacts(
      {.nodes = {{{1, 16, 100}}}, .cpus = 16, .memory_gib = 128, .form = v1::MEMORY_FORM_PER_GPU},
      "gpu_count: 4 request { cpus_per_task: 1 cpus_per_gpu: 4 options: 'gpus-per-node=a100:4' "
      "options: 'gres=nvme:100' }");
  const auto lines = [&run](uint32_t gpus) {
    v1::Change change;
    change.set_gpus_per_node(gpus);
    return absl::StrJoin(SlurmDirectives(run.facts(), change, change), "|");
  };
  EXPECT_EQ(lines(1),
            "#SBATCH --cpus-per-gpu=16|#SBATCH --mem-per-gpu=128G|#SBATCH "
            "--gres=gpu:a100:1,nvme:100|# and remove any --gpus-per-node");
  EXPECT_EQ(lines(0),
            "#SBATCH --cpus-per-task=16|#SBATCH --mem=128G|#SBATCH --gres=nvme:100|# and remove "
            "any --cpus-per-gpu|# and remove --mem-per-gpu|# and remove any --gpus-per-node");
}

TEST(RequestAdviceTest, GpusOnEachNodeComeToTheTotal) {
  const auto lines = [](const std::string& facts, uint32_t nodes) {
    v1::Change change = FromText<v1::Change>("shape { tasks_per_node: 4 cpus_per_task: 1 }");
    change.mutable_shape()->set_nodes(nodes);
    const v1::Run run = RunWithFacts(
        {.nodes = {{{1, 4, 8}}, {{1, 4, 8}}, {{1, 4, 8}}}, .cpus = 16, .tasks_per_node = 4}, facts);
    return absl::StrJoin(SlurmDirectives(run.facts(), change, change), "|");
  };
  EXPECT_THAT(lines("gpu_count: 6 request { options: 'gpus=6' }", 3), HasSubstr("--gres=gpu:2"));
  const std::string uneven = "gpu_count: 7 request { options: 'gpus=7' }";
  EXPECT_THAT(lines(uneven, 3), Not(HasSubstr("--gres")));
  EXPECT_THAT(lines(uneven, 2), HasSubstr("--gpus=6|#SBATCH --gres=gpu:3"));
}

TEST(RequestAdviceTest, InteractiveJobIsToldWhereTheOptionsGo) {
  const v1::Run run =
      RunWithFacts({.nodes = {{{1, 2, 1}}}, .exclusive = true}, "request { interactive: true }");
  EXPECT_THAT(Advised(run, "fewer-cpus"),
              EndsWith("|Next time, run salloc or srun with --cpus-per-task=2 --mem=1300M|and "
                       "remove --exclusive"));
}

TEST(RequestAdviceTest, StaysAboveTheMinimumsOfItsQos) {
  const v1::Run run = RunWithFacts({.nodes = {{{1, 1, 1}}}, .cpus = 32, .memory_gib = 256},
                                   "limits { min_cpus: 8 min_memory_bytes: 17179869184 }");
  EXPECT_THAT(Advised(run, "fewer-cpus"), EndsWith("|#SBATCH --cpus-per-task=8"));
  EXPECT_THAT(Advised(run, "less-memory"), EndsWith("|#SBATCH --mem=16G"));
}

TEST(RequestAdviceTest, LimitThatTheJobWentBeyondDoesNotCutItShort) {
  const v1::Run run = RunWithFacts({.nodes = {{{1, 128, 10}}}, .limit_seconds = 36000},
                                   "limits { max_seconds: 3600 }");
  EXPECT_THAT(Advised(run, "shorter-time"), EndsWith("|#SBATCH --time=02:30:00"));
}

TEST(RequestAdviceTest, GuessIsCalledTwiceTheLimitOnlyIfItIs) {
  const auto guess = [](double mib, const std::string& facts) {
    return Advised(RunWithFacts({.nodes = {{{1, 1, mib / 1024}}},
                                 .cpus = 1,
                                 .memory_gib = mib / 1024,
                                 .state = v1::JOB_STATE_OUT_OF_MEMORY},
                                facts),
                   "more-memory");
  };
  EXPECT_THAT(guess(800, ""), HasSubstr("Try twice the limit: 1600M of memory.|"));
  EXPECT_THAT(guess(30, ""), HasSubstr("Try 100M of memory.|"));
  EXPECT_THAT(guess(1100, ""), HasSubstr("Try 3G of memory.|"));
  EXPECT_THAT(guess(800, "qos: 'short' limits { max_memory_bytes: 1073741824 }"),
              HasSubstr("Try 1G of memory, the most that the partition and the QOS allow.|"));
}

TEST(RequestAdviceTest, JobThatIsIdleEverywhereIsNotToldThatSomeNodesWere) {
  const std::string advice = Advised(SampleRun{.nodes = {2, {{1, 0, 0}}}}.Build(), "idle-nodes");
  EXPECT_THAT(advice, HasSubstr("almost no work on any of its 2 nodes"));
  EXPECT_THAT(advice, Not(HasSubstr("2 of its 2")));
}

TEST(RequestAdviceTest, ExplainedLongRunSilencesEveryCallForMoreTime) {
  const Config config;
  const RequestRule& rule =
      *std::ranges::find(RequestRules(), std::string("longer-time"), &RequestRule::id);
  for (const double limit : {7200, 48 * 3600}) {
    const v1::Run run = SampleRun{.nodes = {{{1, 128, 10}}},
                                  .wall_seconds = limit,
                                  .limit_seconds = limit,
                                  .state = v1::JOB_STATE_TIMEOUT}
                            .Build();
    const AdviceSettings settings{config.AdviceFor("batch"), TraitsOf(run.facts())};
    const Evidence evidence(run, settings);
    EXPECT_TRUE(rule.apply(evidence, PlanRequest(evidence, {})));
    EXPECT_FALSE(rule.apply(evidence, PlanRequest(evidence, {.long_run = true})));
  }
}

}  // namespace
}  // namespace jobtop
