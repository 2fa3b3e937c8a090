#include <gtest/gtest.h>

#include <random>
#include <set>

#include "absl/strings/match.h"
#include "model/advice/assess.h"
#include "model/job_states.h"
#include "tests/model/profiled_run.h"

namespace jobtop {
namespace {

SampleRun RandomSample(std::mt19937& random) {
  const auto pick = [&random](std::vector<double> values) {
    return values[random() % values.size()];
  };
  const auto below = [&random](double most) {
    return most * std::pow(std::uniform_real_distribution()(random), 2);
  };
  SampleRun sample;
  sample.tasks_per_node = static_cast<uint32_t>(pick({1, 1, 2, 4, 16}));
  sample.cpus = sample.tasks_per_node * static_cast<uint32_t>(pick({1, 2, 8}));
  sample.threads_per_core = sample.cpus % 2 == 0 && random() % 3 == 0 ? 2 : 1;
  sample.memory_gib = std::min(sample.cpus * pick({0.5, 2, 4}) * pick({1, 4}), 512.0);
  sample.form = random() % 2 == 0 ? v1::MEMORY_FORM_PER_CPU : v1::MEMORY_FORM_PER_NODE;
  sample.exclusive = random() % 5 == 0;
  sample.limit_seconds = pick({600, 7200, 48 * 3600});
  sample.wall_seconds = 30 + below(sample.limit_seconds - 30);
  sample.state = static_cast<v1::JobState>(pick({6, 6, 6, 6, 5, 2, 7, 8, 9, 10}));
  sample.nodes.resize(static_cast<size_t>(pick({1, 1, 2, 5})));
  const double busiest = below(sample.cpus);
  for (auto& phases : sample.nodes) {
    const double level = &phases != sample.nodes.data() && random() % 3 == 0 ? 0 : 1;
    for (const double share : {0.25, 0.75})
      phases.push_back({share, level * below(busiest), level * below(sample.memory_gib)});
  }
  return sample;
}

// What the job would be given after the change.
void ExpectFits(const SampleRun& sample, const v1::Run& run, const v1::Change& change) {
  const v1::Shape& shape = change.shape();
  const double nodes = change.has_shape() ? shape.nodes() : run.nodes().size();
  const bool stays_whole =
      (sample.exclusive && !shape.share_nodes()) || run.facts().limits().whole_nodes();
  const double cpus = change.has_shape() && !stays_whole
                          ? shape.tasks_per_node() * shape.cpus_per_task()
                          : sample.cpus;
  double memory =
      sample.memory_gib * kGiB * (sample.form == v1::MEMORY_FORM_PER_CPU ? cpus / sample.cpus : 1);
  if (change.has_memory_per_node_bytes())
    memory = static_cast<double>(change.memory_per_node_bytes());
  if (change.has_memory_per_cpu_bytes())
    memory = static_cast<double>(change.memory_per_cpu_bytes()) * cpus;
  const double seconds =
      change.has_time_limit_seconds() ? change.time_limit_seconds() : sample.limit_seconds;

  double longest = sample.wall_seconds;
  for (size_t n = 0; n < sample.nodes.size(); ++n) {
    EXPECT_GE(memory, run.nodes(static_cast<int>(n)).usage().memory_peak_bytes());
    double time = 0;
    for (const SampleRun::Phase& phase : sample.nodes[n])
      time += phase.share * sample.wall_seconds * std::max(phase.busy_cpus / cpus, 1.0);
    longest = std::max(longest, time);
  }
  EXPECT_GE(memory * nodes, 0.99 * static_cast<double>(run.usage().memory_peak_bytes()));
  EXPECT_LE(longest, 1.11 * sample.wall_seconds);
  EXPECT_GE(seconds * 1.000001, longest);
  EXPECT_LE(seconds, run.facts().limits().max_seconds());
  if (change.has_memory_per_node_bytes() || change.has_memory_per_cpu_bytes()) {
    EXPECT_LE(memory, run.facts().limits().max_memory_per_node_bytes());
  }
  if (!FailedOrWasStopped(sample.state)) return;
  EXPECT_FALSE(change.has_shape());
  EXPECT_GE(memory, sample.memory_gib * kGiB);
  EXPECT_GE(seconds, sample.limit_seconds);
}

TEST(AdvicePropertyTest, NeverAsksForLessThanTheJobNeeded) {
  int changes = 0;
  for (unsigned seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const SampleRun sample = RandomSample(random);
    v1::Run run = sample.Build();
    run.mutable_facts()->mutable_limits()->set_whole_nodes(seed % 7 == 0);
    const v1::Assessment assessment = Assess(run, {});
    SCOPED_TRACE(
        absl::StrCat("seed ", seed, " ", run.facts().ShortDebugString(), assessment.DebugString()));
    v1::Change all;
    for (const v1::Advice& advice : assessment.advice()) {
      ExpectFits(sample, run, advice.change());
      all.MergeFrom(advice.change());
    }
    ExpectFits(sample, run, all);
    for (const v1::Advice& advice : assessment.advice()) {
      v1::Change again = all;
      again.MergeFrom(advice.change());
      EXPECT_EQ(again.DebugString(), all.DebugString()) << "two pieces of advice disagree";
    }
    changes += all.ByteSizeLong() > 0 ? 1 : 0;
  }
  EXPECT_GT(changes, 700);
}

TEST(AdvicePropertyTest, EveryGradeBelowBComesWithAdviceOnWhatLoweredIt) {
  std::set<std::string> explanations;
  for (unsigned seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    v1::Run run = RandomSample(random).Build();
    run.mutable_facts()->mutable_limits()->set_whole_nodes(seed % 7 == 0);
    const v1::Assessment assessment = Assess(run, {});
    SCOPED_TRACE(absl::StrCat("seed ", seed, " ", assessment.DebugString()));
    bool is_about_use = false;
    for (const v1::Advice& advice : assessment.advice()) {
      is_about_use |= !advice.id().ends_with("-time") && advice.id() != "more-memory";
      if (advice.id() != "low-use") continue;
      explanations.insert(advice.text().substr(0, 12));
      EXPECT_GT(assessment.grade(), "B");
    }
    if (assessment.grade() <= "B") continue;
    EXPECT_GT(assessment.advice_size(), 0);
    // With a better score, the grade was lowered for the time limit.
    EXPECT_TRUE(is_about_use || assessment.score() >= 80);
  }
  EXPECT_GE(explanations.size(), 5);
}

// A run of busy ranks, of which one may have more or less to do than the others.
v1::Run RandomWaitingRun(std::mt19937& random, SampleRun& sample) {
  std::uniform_real_distribution share;
  sample = RandomSample(random);
  sample.threads_per_core = 1;
  sample.tasks_per_node = sample.cpus;
  for (auto& phases : sample.nodes) {
    for (SampleRun::Phase& phase : phases) phase.busy_cpus = sample.cpus;
  }
  std::vector work(sample.nodes.size() * sample.cpus, share(random));
  if (random() % 2 == 0) work[random() % work.size()] = share(random);
  return WithRanks(sample, work);
}

TEST(AdvicePropertyTest, WaitingGetsOneCauseAndRoomForItsTrial) {
  int trials = 0;
  for (unsigned seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    SampleRun sample;
    const v1::Run run = RandomWaitingRun(random, sample);
    const v1::Assessment assessment = Assess(run, {});
    SCOPED_TRACE(absl::StrCat("seed ", seed, " ", assessment.DebugString()));
    v1::Change all;
    int causes = 0;
    std::string scaling;
    for (const v1::Advice& advice : assessment.advice()) {
      all.MergeFrom(advice.change());
      causes += advice.id() == "rank-imbalance" || advice.id() == "poor-scaling" ? 1 : 0;
      if (advice.id() == "poor-scaling") scaling = advice.text();
    }
    ExpectFits(sample, run, all);
    EXPECT_LE(causes, 1);
    EXPECT_TRUE(assessment.grade() <= "B" || assessment.advice_size() > 0);
    if (!scaling.starts_with("Try half the nodes")) continue;
    ++trials;
    const double in_mpi = ShareInMpi(run.rank_work(0).busiest(), sample.wall_seconds);
    if (!absl::StrContains(scaling, "time limit")) {
      EXPECT_GE(all.has_time_limit_seconds() ? all.time_limit_seconds() : sample.limit_seconds,
                (2 - in_mpi) * sample.wall_seconds);
    }
    double memory = sample.memory_gib * kGiB;
    if (all.has_memory_per_node_bytes()) memory = static_cast<double>(all.memory_per_node_bytes());
    if (all.has_memory_per_cpu_bytes())
      memory = static_cast<double>(all.memory_per_cpu_bytes()) * sample.cpus;
    if (absl::StrContains(scaling, "same memory in total")) memory *= 2;
    EXPECT_GE(memory, run.usage().memory_peak_bytes());
    EXPECT_LE(memory, 512.0 * kGiB);
  }
  EXPECT_GT(trials, 20);
}

}  // namespace
}  // namespace jobtop
