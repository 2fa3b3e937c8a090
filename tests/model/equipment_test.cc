#include "model/equipment.h"

#include <gmock/gmock.h>

#include "collectors/node/counters.h"
#include "model/advice/assess.h"
#include "schedulers/slurm/slurm_output.h"
#include "tests/model/sample_run.h"

namespace jobtop {
namespace {

// A share below 0 is unknown.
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

// The grade, and then the rules that speak.
std::string Judged(const v1::Run& run) {
  const v1::Assessment assessment = Assess(run, {});
  std::string text = assessment.grade();
  for (const v1::Advice& advice : assessment.advice()) text += " " + advice.id();
  return text;
}

TEST(GpuAdviceTest, GradesByUtilization) {
  EXPECT_EQ(Judged(WithGpus({0, 0, 0, 0})), "G idle-gpu");
  EXPECT_EQ(Judged(WithGpus({0.95, 0, 0, 0})), "F fewer-gpus");
  EXPECT_EQ(Judged(WithGpus({0.95, 0.95})), "A");
  EXPECT_EQ(Judged(WithGpus({0.4})), "E starved-gpu");
  EXPECT_EQ(Judged(WithGpus({0.1}, 45)), "G low-gpu");
  EXPECT_EQ(Judged(WithGpus({0.95}, 0.1)).substr(0, 1), "A");
  EXPECT_EQ(Assess(WithGpus({0.9, 0.9, 0, 0}), {}).advice(0).change().gpus_per_node(), 2);
}

TEST(GpuAdviceTest, IsSilentOnUnknownFiguresAndAfterFailure) {
  EXPECT_EQ(Judged(WithGpus({-1, 0})), Judged(WithGpus({})));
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

TEST(LustreAdviceTest, WeighsVolume) {
  const auto judged = [](uint64_t opens, uint64_t writes, uint64_t size, double busiest) {
    v1::Run run = WithGpus({});
    v1::LustreUse& use = *run.mutable_equipment()->mutable_lustre();
    use.add_operations()->set_name("open");
    use.mutable_operations(0)->set_count(opens);
    use.mutable_writes()->set_requests(writes);
    use.mutable_writes()->set_bytes(writes * size);
    use.set_targets(12);
    use.set_busiest_target_bytes(
        static_cast<uint64_t>(busiest * static_cast<double>(writes * size)));
    return Judged(run);
  };
  EXPECT_EQ(judged(3000, 3000, 100, 1), "A");
  EXPECT_EQ(judged(0, 3, 100 * kMiB, 1), "A");
  EXPECT_EQ(judged(100'000, 0, 0, 0), "A many-opens");
  EXPECT_EQ(judged(0, 100'000, 4096, 1), "A small-io");
  EXPECT_EQ(judged(0, 1000, 64 * kMiB, 0.1), "A huge-io");
  EXPECT_EQ(judged(0, 100'000, kMiB, 1), "A one-target");
}

TEST(NodeCounterTest, FaultsGiveUnknown) {
  const auto rise = [](std::optional<uint64_t> before, uint64_t now, double seconds = 2) {
    return RiseOf({.value = before},
                  {.value = now, .wrap = 262'000, .most_per_second = 2000, .always_rises = true},
                  seconds);
  };
  EXPECT_EQ(rise(100, 700), 600);
  EXPECT_EQ(rise(261'900, 500), 600);
  EXPECT_EQ(rise(100'000, 500), std::nullopt);
  EXPECT_EQ(rise(100, 100), std::nullopt);
  EXPECT_EQ(rise(100, 700, 3600), std::nullopt);
  EXPECT_EQ(rise(std::nullopt, 700), std::nullopt);
  EXPECT_EQ(RiseOf({.value = 9}, {.value = 3}, 2), std::nullopt);
}

}  // namespace
}  // namespace jobtop
