#include <gmock/gmock.h>

#include <array>
#include <random>

#include "tests/model/profiled_run.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// A job whose ranks keep all its CPUs busy, with the queue's default memory.
SampleRun SpinningJob(size_t nodes, uint32_t ranks_per_node, double used_gib = 1) {
  return {.nodes = std::vector<std::vector<SampleRun::Phase>>(
              nodes, {{1, 1.0 * ranks_per_node, used_gib}}),
          .cpus = ranks_per_node,
          .memory_gib = 4.0 * ranks_per_node,
          .tasks_per_node = ranks_per_node,
          .limit_seconds = 4 * 3600};
}

// Returns the shares of `count` ranks, of which one differs from the others.
std::vector<double> AllBut(size_t odd_rank, double odd_share, size_t count, double share) {
  std::vector<double> shares(count, share);
  shares[odd_rank] = odd_share;
  return shares;
}

// Each piece of advice as "id: text".
std::vector<std::string> AdviceOn(const v1::Run& run) {
  std::vector<std::string> all;
  const v1::Assessment assessment = Assess(run, {});
  for (const v1::Advice& advice : assessment.advice())
    all.push_back(advice.id() + ": " + advice.text());
  return all;
}

v1::Run PoorlyScaling(const SampleRun& sample) {
  return WithRanks(sample, std::vector(sample.nodes.size() * sample.tasks_per_node, 0.4));
}

TEST(WaitingGradeTest, WaitingBeyondAFifthCountsAsIdle) {
  for (const auto& [work, score] : {std::pair(1.0, 100), {0.8, 100}, {0.5, 70}, {0.05, 25}})
    EXPECT_EQ(Assess(WithRanks(SpinningJob(2, 4), std::vector(8, work)), {}).score(), score);
  const v1::Run balanced = WithRanks(SpinningJob(2, 4), std::vector(8, 0.85));
  EXPECT_EQ(Assess(balanced, {}).reason(), "It kept 100% of its cores busy.");
  EXPECT_THAT(AdviceOn(balanced), IsEmpty());
  EXPECT_EQ(Assess(PoorlyScaling(SpinningJob(2, 4)), {}).reason(),
            "It kept 100% of its cores busy. But about 60% of its CPU time went into waiting in "
            "MPI. Waiting beyond 20% counts as idle, so its cores count as 60% busy.");
}

TEST(WaitingGradeTest, ThinProfileIsNotJudged) {
  v1::Run few_samples = PoorlyScaling(SpinningJob(2, 4));
  v1::Run begun_late = few_samples;
  few_samples.mutable_usage()->set_profile_samples(60);
  begun_late.mutable_usage()->set_profiled_cpu_seconds(0.7 * begun_late.usage().cpu_seconds());
  for (const v1::Run& run : {few_samples, begun_late}) {
    EXPECT_EQ(Assess(run, {}).score(), 100);
    EXPECT_THAT(AdviceOn(run), IsEmpty());
  }
}

TEST(WaitingGradeTest, NodeWithoutProfileMayHideTheStraggler) {
  v1::Run run = PoorlyScaling(SpinningJob(10, 4));
  run.mutable_nodes(3)->mutable_usage()->clear_profiled_cpu_seconds();
  EXPECT_EQ(Assess(run, {}).grade(), "D");
  EXPECT_THAT(AdviceOn(run), ElementsAre(HasSubstr("low-use: The job spent about 60% of its CPU")));
}

TEST(WaitingGradeTest, MemoryAloneDoesNotMakeFullUse) {
  const v1::Assessment assessment =
      Assess(WithRanks(SpinningJob(1, 128, 420), AllBut(0, 1, 128, 0)), {});
  EXPECT_EQ(assessment.grade(), "A");
  EXPECT_EQ(assessment.verdict(), "The job used its memory well, but its CPUs waited a lot.");
}

TEST(WaitingGradeTest, WaitingForAGpuIsNeitherIdleNorWork) {
  v1::Run run = SpinningJob(1, 1).Build();
  ProfileAll(*run.mutable_usage());
  run.mutable_usage()->set_gpu_wait_seconds(0.9 * run.usage().cpu_seconds());
  EXPECT_EQ(Assess(run, {}).score(), 100);
  EXPECT_THAT(AdviceOn(run), IsEmpty());
  *run.mutable_equipment()->add_gpus() =
      FromText<v1::Gpu>("busy_seconds: 3600 measured_seconds: 7200 memory_peak_bytes: 1000");
  EXPECT_THAT(AdviceOn(run), Not(testing::Contains(HasSubstr("starved-gpu"))));
  run.mutable_usage()->set_gpu_wait_seconds(0);
  EXPECT_THAT(AdviceOn(run), ElementsAre(HasSubstr("starved-gpu")));
}

TEST(WaitingAdviceTest, NamesTheRankThatDidTheWork) {
  const v1::Run run = WithRanks(SpinningJob(2, 64), AllBut(70, 1, 128, 0.00078));
  EXPECT_EQ(Assess(run, {}).grade(), "F");
  EXPECT_THAT(AdviceOn(run),
              ElementsAre(HasSubstr("rank-imbalance: Rank 70 on n2 did 91% of the work, and the "
                                    "other 127 ranks spent 100% of their time waiting in MPI.")));
  EXPECT_THAT(AdviceOn(WithRanks(SpinningJob(1, 64), AllBut(5, 0.95, 64, 0.45))),
              ElementsAre(HasSubstr("Rank 5 did 2.1 times the work of the average rank")));
}

TEST(WaitingAdviceTest, RankThatHandsOutWorkIsNoImbalance) {
  EXPECT_THAT(AdviceOn(WithRanks(SpinningJob(1, 16), AllBut(0, 0.01, 16, 0.97))), IsEmpty());
  for (const uint32_t count : {2, 3}) {
    EXPECT_THAT(AdviceOn(WithRanks(SpinningJob(1, count), AllBut(0, 0.01, count, 0.97))),
                ElementsAre(HasSubstr("Rank 0 did almost no work")));
  }
  EXPECT_THAT(AdviceOn(WithRanks(SpinningJob(1, 4), AllBut(0, 0.01, 4, 0.4))),
              ElementsAre(HasSubstr("poor-scaling")));
}

TEST(WaitingAdviceTest, RankThatSleepsIsNotPoorScaling) {
  v1::Run run = WithRanks(SpinningJob(1, 4), std::vector(4, 0.3));
  v1::RankWork& group = *run.mutable_rank_work(0);
  group.set_mpi_seconds(group.mpi_seconds() - group.idlest().mpi_seconds());
  group.mutable_busiest()->set_number(2);
  group.mutable_idlest()->clear_mpi_seconds();
  EXPECT_THAT(AdviceOn(run), ElementsAre(HasSubstr("Rank 0 used no CPU for 70% of the time")));
}

TEST(WaitingAdviceTest, LuckOfSamplingMakesNoStraggler) {
  SampleRun sample = SpinningJob(64, 128);
  sample.wall_seconds = 60;
  sample.limit_seconds = 120;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::vector<double> shares(size_t{64} * 128);
  for (double& share : shares) share = std::binomial_distribution(60, 0.6)(random) / 60.0;
  EXPECT_THAT(AdviceOn(WithRanks(sample, shares)), ElementsAre(HasSubstr("poor-scaling")));
}

TEST(WaitingAdviceTest, PoorScalingSuggestsHalfTheNodesOrRanks) {
  EXPECT_THAT(AdviceOn(PoorlyScaling(SpinningJob(4, 8))),
              ElementsAre("poor-scaling: Try half the nodes (2 instead of 4), if the program can "
                          "run on fewer ranks. The ranks spent 60% of their time in MPI, and even "
                          "the busiest spent 60%, so the job scales poorly. We estimate that the "
                          "run would take 40% longer, and use 30% less CPU time."));
  EXPECT_THAT(AdviceOn(PoorlyScaling(SpinningJob(1, 8))),
              ElementsAre(HasSubstr("Try half the ranks (4 instead of 8)")));
}

TEST(WaitingAdviceTest, SmallerRunIsSuggestedOnlyWhereItFits) {
  const auto without_trial = ElementsAre(AllOf(HasSubstr("poor-scaling"), Not(HasSubstr("Try"))));
  EXPECT_THAT(AdviceOn(WithRanks(SpinningJob(4, 8), std::vector(32, 0.6))), without_trial);
  EXPECT_THAT(AdviceOn(PoorlyScaling(SpinningJob(4, 128, 300))), without_trial);
  v1::Run run = PoorlyScaling(SpinningJob(4, 8));
  run.mutable_facts()->mutable_limits()->set_min_nodes(4);
  EXPECT_THAT(AdviceOn(run), without_trial);

  SampleRun sample = SpinningJob(4, 8, 20);
  sample.limit_seconds = 9000;
  run = PoorlyScaling(sample);
  EXPECT_THAT(AdviceOn(run), ElementsAre(HasSubstr("Ask for the same memory in total as before. "
                                                   "Give it a time limit of 03:30:00.")));
  run.mutable_facts()->mutable_limits()->set_max_seconds(9000);
  EXPECT_THAT(AdviceOn(run), without_trial);
}

TEST(WaitingAdviceTest, OtherAdviceLeavesRoomForTheSmallerRun) {
  SampleRun sample = SpinningJob(4, 8, 20);
  sample.memory_gib = 200;
  sample.limit_seconds = 24 * 3600;
  const v1::Assessment assessment = Assess(PoorlyScaling(sample), {});
  v1::Change all;
  for (const v1::Advice& advice : assessment.advice()) all.MergeFrom(advice.change());
  EXPECT_EQ(all.memory_per_node_bytes(), 50 * kGiB);
  EXPECT_EQ(all.time_limit_seconds(), 3.5 * 3600);
  EXPECT_FALSE(all.has_shape());
}

TEST(WaitingAdviceTest, HungOrFailedJobIsNotToldToShrink) {
  SampleRun sample = SpinningJob(2, 4);
  sample.state = v1::JOB_STATE_FAILED;
  EXPECT_THAT(AdviceOn(PoorlyScaling(sample)), IsEmpty());
  sample.state = v1::JOB_STATE_RUNNING;
  v1::Run run = PoorlyScaling(sample);
  EXPECT_THAT(AdviceOn(run), ElementsAre(HasSubstr("If it goes on like this, try half")));
  *run.mutable_activity() = FromText<v1::Activity>("cpu_percent: 800 mpi_percent: 800");
  EXPECT_THAT(AdviceOn(run), Not(testing::Contains(HasSubstr("poor-scaling"))));
  run = WithRanks(sample, AllBut(0, 1, 8, 0.1));
  run.mutable_progress()->set_stalled_since_time(SampleRun::kStart + 600);
  EXPECT_THAT(AdviceOn(run), Not(testing::Contains(HasSubstr("rank-imbalance"))));
}

TEST(WaitingAdviceTest, OpenMpThreadsThatWaitShouldBeFewer) {
  SampleRun sample = SpinningJob(1, 16);
  sample.tasks_per_node = 1;
  v1::Run run = sample.Build();
  ProfileAll(*run.mutable_usage());
  run.mutable_usage()->set_openmp_wait_seconds(0.8 * run.usage().cpu_seconds());
  EXPECT_EQ(Assess(run, {}).grade(), "E");
  EXPECT_THAT(AdviceOn(run), ElementsAre(AllOf(HasSubstr("openmp-wait: Try half the threads"),
                                               HasSubstr("(8 instead of 16)"))));
}

TEST(WaitingAdviceTest, ThreadsOfAWaitingRankAreNotBlamed) {
  SampleRun sample = SpinningJob(2, 8);
  sample.tasks_per_node = 1;
  v1::Run run = WithRanks(sample, {1, 1});
  // Rank 1 works for a tenth of the time. For the rest, one thread is in MPI and seven in OpenMP.
  *run.mutable_rank_work(0) = FromText<v1::RankWork>(
      "ranks: 2 work_seconds: 63360 mpi_seconds: 6480 busiest { node: 'n1' work_seconds: 57600 } "
      "idlest { number: 1 node: 'n2' work_seconds: 5760 mpi_seconds: 6480 }");
  run.mutable_usage()->set_mpi_seconds(6480);
  run.mutable_usage()->set_openmp_wait_seconds(7 * 6480);
  EXPECT_THAT(
      AdviceOn(run),
      ElementsAre(HasSubstr("Rank 0 on n1 did 91% of the work, and the other rank spent 90%")));
}

TEST(RankWorkTest, LaunchesOfDifferentSizesStayApart) {
  const std::string node = "n1";
  v1::PartView view;
  *view.mutable_part()->add_rank_work() = RanksWorking({1.0}, 0, 100);
  *view.mutable_part()->add_rank_work() = RanksWorking({0.4, 0.4}, 0, 100);
  for (v1::RankWork& group : *view.mutable_part()->mutable_rank_work())
    group.set_group_size(group.ranks());
  v1::Run run;
  AddUpRankWork({{&node, &view}}, run);
  ASSERT_EQ(run.rank_work_size(), 2);
  EXPECT_DOUBLE_EQ(run.rank_work(0).busiest().work_seconds(), 40);
}

TEST(RankWorkTest, RanksThatComeBackToANodeCountOnce) {
  const std::string n1 = "n1";
  const std::string n2 = "n2";
  std::array<v1::PartView, 3> views;
  *views[0].mutable_part()->add_rank_work() = RanksWorking({0.9, 0.2}, 0, 100);
  *views[1].mutable_part()->add_rank_work() = RanksWorking({0.5, 0.7}, 2, 200);
  *views[2].mutable_part()->add_rank_work() = RanksWorking({0.6, 0.7}, 0, 100);
  views[2].mutable_part()->add_rank_work()->set_group("unmeasured");
  v1::Run run;
  AddUpRankWork({{&n1, views.data()}, {&n2, &views[1]}, {&n1, &views[2]}}, run);
  ASSERT_EQ(run.rank_work_size(), 1);
  const v1::RankWork& group = run.rank_work(0);
  EXPECT_EQ(group.ranks(), 4);
  EXPECT_DOUBLE_EQ(group.work_seconds(), 480);
  EXPECT_EQ(std::pair(group.busiest().number(), group.busiest().node()), std::pair(0U, n1));
  EXPECT_DOUBLE_EQ(group.busiest().work_seconds(), 150);
  EXPECT_EQ(group.idlest().number(), 1);
  EXPECT_DOUBLE_EQ(group.idlest().mpi_seconds(), 110);
}

}  // namespace
}  // namespace jobtop
