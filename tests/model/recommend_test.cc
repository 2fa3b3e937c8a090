#include "model/advice/recommend.h"

#include <gmock/gmock.h>

#include "model/failed_tasks.h"
#include "model/job_kinds.h"
#include "model/task_ranges.h"
#include "schedulers/registry/registry.h"
#include "schedulers/slurm/slurm_directives.h"
#include "tests/model/sample_run.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

class RecommendTest : public testing::Test {
 protected:
  // A job of one busy CPU, whose id is its place among the jobs, from 1.
  struct Job {
    double peak_gib = 2.2;
    double limit_gib = 100;
    double hours = 2;
    double limit_hours = 24;
    v1::JobState state = v1::JOB_STATE_COMPLETED;
  };

  v1::Run& Add(const Job& job, int count = 1) {
    for (int i = 0; i < count; ++i) {
      v1::Run& run = runs_.emplace_back(SampleRun{.nodes = {{{1, 1, job.peak_gib}}},
                                                  .cpus = 1,
                                                  .memory_gib = job.limit_gib,
                                                  .wall_seconds = 3600 * job.hours,
                                                  .limit_seconds = 3600 * job.limit_hours,
                                                  .state = job.state}
                                            .Build());
      run.mutable_facts()->set_display_id(absl::StrCat(runs_.size()));
      run.mutable_facts()->mutable_limits()->clear_default_memory_per_cpu_bytes();
    }
    return runs_.back();
  }

  Recommendation Result(RecommendOptions options = {}) const {
    const std::vector<v1::Run> all(runs_.begin(), runs_.end());
    return Recommend(ReaderOf(all), options, {}, TraitsOf(all.front().facts()));
  }

  std::string Text(RecommendOptions options = {}) const { return Result(options).advice.text(); }

  std::vector<std::string> Lines(RecommendOptions options = {}) const {
    const v1::Change change = Result(options).advice.change();
    return SlurmDirectives(runs_[0].facts(), change, change);
  }

  static constexpr RecommendOptions kPipeline = {.skip_early_failures = true};
  std::vector<v1::Run> runs_;
};

TEST_F(RecommendTest, FitsTheLargestAndWaitsForAll) {
  SampleRun sample{.nodes = {{{1, 1, 2.2}}}, .cpus = 16, .memory_gib = 100, .limit_seconds = 86400};
  runs_.push_back(sample.Build());
  sample.nodes = {{{1, 4, 7}}};
  runs_.push_back(sample.Build());
  EXPECT_THAT(Lines(), ElementsAre("#SBATCH --cpus-per-task=4", "#SBATCH --mem=9G",
                                   "#SBATCH --time=02:30:00"));
  EXPECT_EQ(Text(), "One request fits both jobs: 4 CPUs and 9G of memory, for 02:30:00.");
  EXPECT_THAT(Lines({.some_wait = true}), IsEmpty());
  EXPECT_THAT(Text({.some_wait = true}),
              StartsWith("Keep the request as it is: some tasks have not started"));
  runs_[1].mutable_facts()->set_state(v1::JOB_STATE_OUT_OF_MEMORY);
  EXPECT_THAT(Lines(), ElementsAre("#SBATCH --mem=200G"));
}

TEST_F(RecommendTest, CoversARunThatHadNoLimits) {
  Add({.peak_gib = 40, .limit_gib = 0, .hours = 8, .limit_hours = 0});
  Add({});
  EXPECT_THAT(Lines(), ElementsAre("#SBATCH --mem=50G", "#SBATCH --time=10:00:00"));
}

TEST_F(RecommendTest, SetsNoLimitThatNoRunHad) {
  Add({.limit_gib = 0}, 2);
  EXPECT_THAT(Lines(), ElementsAre("#SBATCH --time=02:30:00"));
}

TEST_F(RecommendTest, SuggestsNothingIfARunWithoutALimitDidNotShowItsNeed) {
  Add({.limit_gib = 0, .state = v1::JOB_STATE_RUNNING});
  Add({});
  EXPECT_FALSE(Result().suggested);
  EXPECT_THAT(Lines(), IsEmpty());
  EXPECT_THAT(Text(), HasSubstr("no memory limit is known for job 1"));
}

TEST_F(RecommendTest, SuggestsNothingThatTheLongestRunsQueueWouldRefuse) {
  Add({.peak_gib = 80, .hours = 1}).mutable_facts()->set_queue("large");
  Add({.limit_gib = 8}).mutable_facts()->mutable_limits()->set_max_memory_per_node_bytes(16 * kGiB);
  EXPECT_THAT(Lines(), IsEmpty());
  EXPECT_THAT(Text(), HasSubstr("different queues"));
}

TEST_F(RecommendTest, DoesNotRepeatAdviceOnWhichARunFailed) {
  for (const v1::JobState state : {v1::JOB_STATE_FAILED, v1::JOB_STATE_OUT_OF_MEMORY}) {
    runs_.clear();
    Add({.limit_gib = 16});
    ASSERT_EQ(Result(kPipeline).suggested->memory_bytes, 3 * kGiB);
    Add({.peak_gib = 0.8, .limit_gib = 3, .hours = 0.1, .state = state});
    EXPECT_EQ(Result(kPipeline).suggested->memory_bytes, 16 * kGiB);
    EXPECT_EQ(Result(kPipeline).CountLeftOut(), 0);
    EXPECT_THAT(Text(kPipeline), HasSubstr("Job 2 had only 3.00 GiB of memory, less than job 1"));
  }
}

TEST_F(RecommendTest, BlamesNoLimitUnderWhichTheSameWorkHasCompleted) {
  Add({.limit_gib = 16});
  Add({.peak_gib = 0.8, .limit_gib = 3, .hours = 0.1, .state = v1::JOB_STATE_FAILED});
  Add({.limit_gib = 3});
  EXPECT_EQ(Result(kPipeline).suggested->memory_bytes, 3 * kGiB);
}

TEST_F(RecommendTest, GivesJavaAHeapForEveryRun) {
  const auto add_java = [this](const Job& job) {
    v1::Runtime& java = *Add(job).mutable_nodes(0)->add_runtimes();
    java.set_name("Java");
    java.set_count(1);
    java.set_memory_peak_bytes(static_cast<uint64_t>(job.peak_gib * kGiB));
  };
  add_java({.peak_gib = 2, .limit_gib = 0, .hours = 3});
  add_java({.peak_gib = 1, .limit_gib = 2});
  EXPECT_GE(Result().advice.change().java_heap_bytes(), 3 * kGiB);
  EXPECT_THAT(Text(), HasSubstr("Java"));
  // A run that failed keeps the heap that it had.
  add_java({.peak_gib = 5, .limit_gib = 40, .state = v1::JOB_STATE_FAILED});
  EXPECT_EQ(Result().advice.change().java_heap_bytes(), 10 * kGiB);
}

TEST_F(RecommendTest, CallsAGuessAGuess) {
  Add({}, 6);
  Add({.hours = 24, .state = v1::JOB_STATE_TIMEOUT}, 2);
  EXPECT_TRUE(Result().is_guess);
  EXPECT_THAT(Text(), AllOf(StartsWith("2 of the 8 jobs ran out of time"), Not(HasSubstr("fits")),
                            HasSubstr("As a guess, try")));
}

TEST_F(RecommendTest, SaysWhichRunsItLeftOutAndWhy) {
  Add({.peak_gib = 2, .limit_gib = 2, .hours = 1, .state = v1::JOB_STATE_OUT_OF_MEMORY});
  Add({.peak_gib = 0.1, .hours = 0.01, .state = v1::JOB_STATE_FAILED});
  Add({});
  const Recommendation result = Result(kPipeline);
  EXPECT_EQ(result.suggested->memory_bytes, 3 * kGiB);
  EXPECT_FALSE(result.is_guess);
  ASSERT_EQ(result.left_out.size(), 2);
  EXPECT_EQ(result.left_out[0].reason, "killed_at_lower_limit");
  EXPECT_THAT(result.left_out[1].job_ids, ElementsAre("2"));
  EXPECT_THAT(result.advice.text(), HasSubstr("leaves out 2 of the 3 jobs: job 1 was killed"));
  // Tasks that failed are going to be run again, and nothing shows what they need.
  EXPECT_EQ(Result().suggested->memory_bytes, 100 * kGiB);
}

TEST_F(RecommendTest, AFewUnseenEndsBlockNothingButAreCovered) {
  Add({}, 46);
  Add({.peak_gib = 4}).mutable_provenance()->add_gaps(v1::GAP_END_UNSEEN);
  Add({.state = v1::JOB_STATE_ENDED});
  EXPECT_THAT(Lines(), ElementsAre("#SBATCH --mem=5G", "#SBATCH --time=02:30:00"));
  EXPECT_THAT(Text(), AllOf(StartsWith("One request fits 46 of the 48 jobs"),
                            EndsWith("job 47 was not measured to the end.")));
}

TEST_F(RecommendTest, GivesTheReasonForKeepingTheRequest) {
  const auto reason_for = [this](const Job& job, auto change) {
    runs_.clear();
    Add(job, 2);
    change(runs_[1]);
    EXPECT_THAT(Lines(), IsEmpty());
    EXPECT_THAT(Text(), StartsWith("Keep the request as it is: "));
    return Text();
  };
  const auto as_it_is = [](v1::Run&) {};
  EXPECT_THAT(reason_for({.peak_gib = 3, .limit_gib = 4, .limit_hours = 3}, as_it_is),
              HasSubstr("1.0 of 1 CPU, 3.00 GiB of 4.00 GiB of memory and 02:00:00 of 03:00:00"));
  EXPECT_THAT(reason_for({.hours = 0.001}, as_it_is), HasSubstr("ran for under 60 s"));
  EXPECT_THAT(reason_for({.state = v1::JOB_STATE_FAILED}, as_it_is), HasSubstr("both jobs failed"));
  EXPECT_THAT(
      reason_for({}, [](v1::Run& run) { run.mutable_provenance()->add_gaps(v1::GAP_END_UNSEEN); }),
      HasSubstr("job 2 was not measured to the end"));
  EXPECT_THAT(reason_for({}, [](v1::Run& run) { run.mutable_nodes(0)->clear_usage(); }),
              HasSubstr("job 2 has incomplete figures"));
}

TEST(JobKindTest, SnakemakesJobsAreOfTheirRule) {
  const auto kind = [](const std::string& name, const std::string& comment = "") {
    v1::Facts facts;
    facts.set_name(name);
    facts.set_comment(comment);
    return KindOf(facts, "ann", TraitsOf(facts)).name;
  };
  const std::string uuid = "0f8fad5b-d9cb-469f-a165-70867728950e";
  EXPECT_EQ(kind("snakejob_trim_reads_2_17"), "rule_trim_reads_2");
  EXPECT_EQ(kind("snakejob.trim_reads.17.sh"), "rule_trim_reads");
  EXPECT_EQ(kind("snakejob.mapping." + uuid + ".sh"), "rule_mapping");
  EXPECT_EQ(kind(uuid, "trim"), "rule_trim");
  EXPECT_EQ(kind(uuid, "rule_trim_wildcards_a"), "rule_trim");
  for (const char* name :
       {"snakejob", "snakejob.sh", "snakejob_7", "snakejob_a_b", "snakejobs_a_1"})
    EXPECT_EQ(kind(name), name);
}

TEST(FailedTasksTest, GroupsTasksByHowTheyEnded) {
  std::vector<v1::Run> runs;
  for (const char* text : {
           "facts { display_id: '9_1' state: JOB_STATE_COMPLETED }",
           "facts { display_id: '9_2' state: JOB_STATE_COMPLETED } usage { oom_kills: 1 }",
           "facts { display_id: '9_10' state: JOB_STATE_FAILED exit_code: 2 }",
           "facts { display_id: '9_3' state: JOB_STATE_FAILED exit_code: 2 }",
           "facts { display_id: '9_4' state: JOB_STATE_RUNNING }",
           "facts { display_id: '9_5' state: JOB_STATE_ENDED }",
           "facts { display_id: '9_6' state: JOB_STATE_REQUEUED }",
           "facts { display_id: '10[7].head' state: JOB_STATE_TIMEOUT }",
           "facts { display_id: '11+1' state: JOB_STATE_FAILED }",
           "facts { display_id: '12.head' state: JOB_STATE_FAILED }",
       })
    runs.push_back(FromText<v1::Run>(text));
  const std::vector<FailedTasks> arrays = FindFailedTasks(ReaderOf(runs), {});
  ASSERT_EQ(arrays.size(), 2);
  EXPECT_THAT(arrays[0].tasks, ElementsAre(7));
  EXPECT_THAT(arrays[1].tasks, ElementsAre(2, 3, 10));
  EXPECT_THAT(arrays[1].unknown_tasks, ElementsAre(5));
  ASSERT_EQ(arrays[1].groups.size(), 2);
  EXPECT_THAT(arrays[1].groups[0].tasks, ElementsAre(3, 10));
  EXPECT_EQ(arrays[1].groups[1].ending.state(), v1::JOB_STATE_OUT_OF_MEMORY);
}

TEST(FailedTasksTest, IncludesTasksThatWereCancelledBeforeTheyStarted) {
  const std::vector<v1::Run> runs = {
      FromText<v1::Run>("facts { display_id: '9_1' state: JOB_STATE_COMPLETED }"),
      FromText<v1::Run>("facts { display_id: '9_[2,4-8:2%1]' state: JOB_STATE_CANCELLED }")};
  const std::vector<FailedTasks> arrays =
      FindFailedTasks(ReaderOf(runs), {"9_1", "9_11", "9_[13-14]", "10_[1-2]"});
  ASSERT_EQ(arrays.size(), 1);
  EXPECT_THAT(arrays[0].tasks, ElementsAre(2, 4, 6, 8, 11, 13, 14));
  ASSERT_EQ(arrays[0].groups.size(), 1);
  EXPECT_EQ(arrays[0].groups[0].ending.state(), v1::JOB_STATE_CANCELLED);
}

TEST(FailedTasksTest, EachSchedulerGetsRangesThatItTakes) {
  const auto lines = [](const std::string& name, const std::string& facts) {
    for (const std::unique_ptr<Scheduler>& scheduler : AllSchedulers({})) {
      if (scheduler->name() == name)
        return scheduler->ArrayDirectives(FromText<v1::Facts>(facts), {2, 5, 8, 9, 10, 20});
    }
    return std::vector<std::string>();
  };
  EXPECT_THAT(lines("slurm", ""), ElementsAre("#SBATCH --array=2,5,8-10,20"));
  EXPECT_THAT(lines("gridengine", ""), ElementsAre("#$ -t 2-8:3", "#$ -t 9-10", "#$ -t 20"));
  EXPECT_THAT(lines("pbs", "request { layout: 'select=1' }"),
              ElementsAre("#PBS -J 2-8:3", "#PBS -J 9-10", "#PBS -J 20-21:2"));
  EXPECT_THAT(lines("pbs", "request { layout: 'nodes=1' }"), ElementsAre("#PBS -t 2,5,8-10,20"));
  EXPECT_THAT(lines("pbs", "request { layout: 'nodes=1' options: 'nodes' }"),
              testing::Each(StartsWith("#PBS -J ")));
  EXPECT_THAT(lines("lsf", "name: 'scan[2]'"), ElementsAre("#BSUB -J \"scan[2,5,8-10,20]\""));
  EXPECT_THAT(lines("lsf", "name: '$(id)[2]'"), ElementsAre("#BSUB -J \"rerun[2,5,8-10,20]\""));
}

TEST(FailedTasksTest, RangesHoldEverySetOfTasksExactly) {
  for (uint32_t set = 0; set < 1U << 10; ++set) {
    std::vector<uint32_t> tasks;
    for (uint32_t task = 0; task < 10; ++task) {
      if ((set >> task & 1) != 0) tasks.push_back(task);
    }
    std::vector<uint32_t> named;
    for (const TaskRange& range : TaskRanges(tasks)) {
      for (uint32_t task = range.first; task <= range.last; task += range.step)
        named.push_back(task);
    }
    ASSERT_EQ(named, tasks);
  }
}

}  // namespace
}  // namespace jobtop
