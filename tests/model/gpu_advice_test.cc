#include <gmock/gmock.h>

#include "model/equipment.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "schedulers/slurm/slurm_conf.h"
#include "schedulers/slurm/slurm_output.h"
#include "tests/model/judged.h"
#include "tests/model/sample_run.h"

namespace jobtop {
namespace {

// The GPUs have only a utilisation, as in release 0.1. A share below 0 is unknown.
v1::Run WithGpus(const std::vector<double>& shares, double busy_cpus = 60) {
  v1::Run run = SampleRun{.nodes = {{{1, busy_cpus, 200}}}, .cpus = 64, .memory_gib = 256}.Build();
  for (const double share : shares) {
    v1::Gpu& gpu = *run.mutable_nodes(0)->mutable_equipment()->add_gpus();
    gpu.set_node("n1");
    gpu.set_was_opened(share != 0);
    gpu.set_measured_seconds(share < 0 ? 0 : run.wall_seconds());
    gpu.set_busy_seconds(share * gpu.measured_seconds());
  }
  AddUpEquipment(run);
  return run;
}

TEST(GpuAdviceTest, UtilizationAloneGivesAnEstimate) {
  EXPECT_TRUE(Assess(WithGpus({0.95}), {}).is_estimate());
  EXPECT_EQ(Judged(WithGpus({0, 0, 0, 0})), "G idle-gpu");
  EXPECT_EQ(Judged(WithGpus({0.95, 0, 0, 0})), "F fewer-gpus");
  EXPECT_EQ(Judged(WithGpus({0.95, 0.95})), "A");
  EXPECT_EQ(Judged(WithGpus({0.4})), "E starved-gpu");
  EXPECT_EQ(Judged(WithGpus({0.1}, 45)), "G low-gpu");
  EXPECT_EQ(Judged(WithGpus({0.95}, 0.1)).substr(0, 1), "A");
  EXPECT_EQ(Assess(WithGpus({0.9, 0.9, 0, 0}), {}).advice(0).change().gpus_per_node(), 2);
}

TEST(GpuAdviceTest, IsSilentOnUnknownFiguresAndAfterFailure) {
  EXPECT_EQ(Judged(WithGpus({-1, 0})), "");
  v1::Run failed = WithGpus({0, 0});
  failed.mutable_facts()->set_state(v1::JOB_STATE_FAILED);
  EXPECT_EQ(Judged(failed), "");
}

TEST(GpuAdviceTest, CountsGpusThatWereNeverOpened) {
  v1::Run run = WithGpus({0.95});
  run.clear_equipment();
  run.mutable_facts()->set_gpu_count(4);
  run.mutable_nodes(0)->mutable_equipment()->set_watched_gpus(true);
  AddUpEquipment(run);
  EXPECT_EQ(Judged(run), "F fewer-gpus");
}

TEST(GpuGrantTest, ReadsSlurmsIndices) {
  const char* text =
      "JobId=7 JobName=a\n   Nodes=n[1-2] CPU_IDs=0 Mem=1 GRES=nic:1(IDX:5),gpu:a100:3(IDX:0-1,3)\n"
      "   Nodes=n3 CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:2)\nJobId=8 JobName=a\n   Nodes=n1 CPU_IDs=0 "
      "Mem=1 GRES=gpu:1(IDX:2)\n";
  EXPECT_THAT(ParseGpuIndices(text, "7", "n2"), testing::ElementsAre(0, 1, 3));
  EXPECT_THAT(ParseGpuIndices(text, "8", "n1"), testing::ElementsAre(2));
}

// Each GPU has 80 GiB, of which the job held `peak_gib`.
v1::Run WithSmActivity(double utilization, double activity, double busy_cpus = 10,
                       uint64_t peak_gib = 4, size_t count = 1) {
  v1::Run run = WithGpus(std::vector(count, utilization), busy_cpus);
  const double seconds = run.wall_seconds();
  uint32_t index = 0;
  for (v1::Gpu& gpu : *run.mutable_equipment()->mutable_gpus()) {
    gpu.set_index(index++);
    gpu.set_held_seconds(seconds);
    gpu.set_counted_seconds(seconds);
    gpu.set_sm_active_seconds(activity * seconds);
    gpu.set_idle_seconds(std::max(1 - activity / kFullSmActivity, 0.0) * seconds);
    gpu.set_memory_limit_bytes(80 * kGiB);
    gpu.set_memory_peak_bytes(peak_gib * kGiB);
    gpu.set_busy_megacycles(1900 * gpu.busy_seconds());
    gpu.set_energy_joules(600 * seconds);
  }
  return run;
}

// The rules about GPUs that speak, after the grade.
std::string JudgedByGpus(const v1::Run& run) {
  const v1::Assessment assessment = Assess(run, {});
  std::string text = assessment.grade();
  for (const v1::Advice& advice : assessment.advice()) {
    if (advice.id().find("gpu") != std::string::npos) text += " " + advice.id();
  }
  return text;
}

TEST(GpuAdviceTest, TellsIdleStarvedEmptyAndFullApart) {
  EXPECT_EQ(JudgedByGpus(WithSmActivity(1, 0.8)), "A");
  EXPECT_FALSE(Assess(WithSmActivity(1, 0.8), {}).is_estimate());
  EXPECT_EQ(JudgedByGpus(WithSmActivity(0, 0)), "G idle-gpu");
  EXPECT_EQ(JudgedByGpus(WithSmActivity(1, 0.008)), "G empty-gpu");
  EXPECT_EQ(JudgedByGpus(WithSmActivity(0.4, 0.35, 60)), "E starved-gpu");
  EXPECT_EQ(JudgedByGpus(WithSmActivity(0.2, 0.18)), "F low-gpu");
  EXPECT_EQ(JudgedByGpus(WithSmActivity(1, 0.9, 10, 78)), "A gpu-memory");
}

TEST(GpuAdviceTest, NeverTakesAwayAGpuThatTheJobUsedBriefly) {
  for (const v1::Run& run : {WithGpus({0.01}), WithGpus({0.95, 0.01})}) {
    const v1::Advice advice = Assess(run, {}).advice(0);
    EXPECT_THAT(advice.id(), testing::AnyOf("idle-gpu", "fewer-gpus"));
    EXPECT_FALSE(advice.change().has_gpus_per_node());
  }
}

TEST(GpuAdviceTest, SuggestsASliceOnlyIfTheJobWouldFit) {
  const auto text = [](uint64_t peak_gib) {
    return Assess(WithSmActivity(1, 0.01, 60, peak_gib), {}).advice(0).text();
  };
  EXPECT_THAT(text(4), testing::HasSubstr("a slice of one"));
  EXPECT_THAT(text(60), testing::HasSubstr("a smaller GPU may not fit"));
}

TEST(GpuAdviceTest, JobWithUnreadGpusIsNotGradedByItsCpus) {
  v1::Run counted = WithGpus({});
  EXPECT_EQ(Judged(counted), "A");
  v1::Run unread = counted;
  counted.mutable_facts()->set_gpu_count(1);
  unread.mutable_equipment()->set_has_unread_gpus(true);
  for (const v1::Run& run : {counted, unread})
    EXPECT_THAT(Assess(run, {}).reason(), testing::HasSubstr("no grade, because it is not known"));
  counted.mutable_facts()->set_accounted_gpu_utilization(0.55);
  EXPECT_EQ(JudgedByGpus(counted), "D starved-gpu");
}

TEST(GpuAdviceTest, SlowCardIsNotBlamedOnTheJob) {
  v1::Run run = WithSmActivity(1, 0.2, 10, 4, 4);
  v1::Gpu& gpu = *run.mutable_equipment()->mutable_gpus(2);
  gpu.set_busy_megacycles(1200 * gpu.busy_seconds());
  const std::vector<GpuProblem> problems = FindGpuProblems(run, GpuPeriod::kWholeRun);
  ASSERT_EQ(problems.size(), 1);
  EXPECT_EQ(problems[0].headline, "GPU n1:2: 37% slower than the others");
  EXPECT_EQ(JudgedByGpus(run), "");
  // It is not slow if it only works harder.
  gpu.set_power_throttled_seconds(gpu.measured_seconds());
  EXPECT_EQ(JudgedByGpus(run), "");
  gpu.set_energy_joules(1.1 * gpu.energy_joules());
  EXPECT_EQ(JudgedByGpus(run), "F empty-gpu");
}

TEST(GpuMergeTest, AddsALaterPartToOneOfTheLastRelease) {
  v1::Gpu total;
  total.set_measured_seconds(100);
  total.set_busy_seconds(50);
  total.set_memory_peak_bytes(9);
  total.add_errors()->set_count(1);
  v1::Gpu later = total;
  later.set_held_seconds(100);
  later.set_idle_seconds(90);
  later.set_memory_peak_bytes(3);
  later.set_power_limit_watts(400);
  AddLaterGpuFigures(later, total);
  AddLaterGpuFigures(later, total);
  EXPECT_EQ(total.measured_seconds(), 300);
  EXPECT_EQ(total.idle_seconds(), 230);
  EXPECT_EQ(total.memory_peak_bytes(), 9);
  EXPECT_EQ(total.power_limit_watts(), 400);
  ASSERT_EQ(total.errors_size(), 1);
  EXPECT_EQ(total.errors(0).count(), 3);
}

TEST(GpuGrantTest, AutoDetectHoldsForAllNodesOrForSome) {
  EXPECT_FALSE(DetectsGpus("# AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-3]\n", "n1"));
  const char* text = "autodetect=nvml\r\nNodeName=n[2-3] AutoDetect=off Name=gpu\r\n";
  EXPECT_TRUE(DetectsGpus(text, "n1"));
  EXPECT_FALSE(DetectsGpus(text, "n3"));
  EXPECT_TRUE(DetectsGpus("NodeName=n1 AutoDetect=rsmi", "n1"));
}

}  // namespace
}  // namespace jobtop
