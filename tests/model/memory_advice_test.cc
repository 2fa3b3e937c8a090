#include <gmock/gmock.h>

#include "model/advice/assess.h"
#include "tests/model/sample_run.h"

namespace jobtop {
namespace {

// One busy CPU and a peak of 4 GiB, of 100.
v1::Run SmallPeak(v1::MemoryForm form = v1::MEMORY_FORM_PER_NODE, uint32_t cpus = 1) {
  return SampleRun{.nodes = {{{1, 1, 4}}}, .cpus = cpus, .memory_gib = 100, .form = form}.Build();
}

v1::Runtime& AddRuntime(const char* name, uint32_t count, uint64_t peak_gib, v1::Run& run) {
  v1::Runtime& runtime = *run.mutable_nodes(0)->add_runtimes();
  runtime.set_name(name);
  runtime.set_count(count);
  runtime.set_memory_peak_bytes(peak_gib * kGiB);
  return runtime;
}

v1::Advice AdviceOfRule(const v1::Run& run, const std::string& id) {
  const v1::Assessment assessment = Assess(run, {});
  for (const v1::Advice& advice : assessment.advice()) {
    if (advice.id() == id) return advice;
  }
  return {};
}

uint64_t AdvisedGib(const v1::Run& run) {
  return AdviceOfRule(run, "less-memory").change().memory_per_node_bytes() / kGiB;
}

TEST(MemoryAdviceTest, FollowsTheNeedAndGradesByIt) {
  v1::Run run = SmallPeak();
  EXPECT_EQ(AdvisedGib(run), 5);
  EXPECT_EQ(Assess(run, {}).grade(), "G");
  v1::Usage& usage = *run.mutable_nodes(0)->mutable_usage();
  usage.set_reused_file_peak_bytes(36 * kGiB);
  usage.set_memory_need_bytes(40 * kGiB);
  EXPECT_EQ(AdvisedGib(run), 50);
  usage.set_reused_file_peak_bytes(96 * kGiB);
  usage.set_memory_need_bytes(100 * kGiB);
  EXPECT_THAT(Assess(run, {}).advice(), testing::IsEmpty());
  EXPECT_EQ(Assess(run, {}).grade(), "A");
}

TEST(MemoryAdviceTest, KernelMemoryBringsAJobCloseToItsLimit) {
  v1::Run run = SmallPeak();
  run.mutable_nodes(0)->mutable_usage()->set_kernel_peak_bytes(94 * kGiB);
  run.mutable_nodes(0)->mutable_usage()->set_memory_need_bytes(98 * kGiB);
  EXPECT_GT(AdviceOfRule(run, "more-memory").change().memory_per_node_bytes(), 120 * kGiB);
}

TEST(MemoryAdviceTest, EveryJvmGetsAHeapThatFitsInTheNewLimit) {
  v1::Run run = SmallPeak();
  AddRuntime("Java", 2, 2, run);
  const v1::Change change = AdviceOfRule(run, "less-memory").change();
  EXPECT_GE(change.java_heap_bytes(), 3 * kGiB);
  EXPECT_GT(change.memory_per_node_bytes(), 2 * change.java_heap_bytes());
}

TEST(MemoryAdviceTest, JvmThatNoSampleMetIsKnownByItsName) {
  v1::Run run = SmallPeak();
  run.add_commands()->set_name("java");
  EXPECT_GE(AdviceOfRule(run, "less-memory").change().java_heap_bytes(), 6 * kGiB);
}

TEST(MemoryAdviceTest, FewerCpusThatTakeMemoryWithThemSetJavasHeapToo) {
  v1::Run run = SmallPeak(v1::MEMORY_FORM_PER_CPU, 8);
  AddRuntime("Java", 1, 4, run);
  EXPECT_GE(AdviceOfRule(run, "fewer-cpus").change().java_heap_bytes(), 6 * kGiB);
}

TEST(MemoryAdviceTest, LimitStaysAboveTheHeapThatTheUserAllowed) {
  v1::Run run = SmallPeak();
  AddRuntime("Java", 1, 4, run).set_heap_limit_bytes(40 * kGiB);
  EXPECT_EQ(AdvisedGib(run), 43);
  EXPECT_FALSE(AdviceOfRule(run, "less-memory").change().has_java_heap_bytes());
  EXPECT_THAT(AdviceOfRule(run, "java-heap").text(), testing::HasSubstr("-Xmx6150m"));
}

TEST(MemoryAdviceTest, JavaKeepsWhatItsUsualCollectorNeeds) {
  v1::Run run = SampleRun{.nodes = {{{1, 1, 0.2}}}, .cpus = 16, .memory_gib = 100}.Build();
  AddRuntime("Java", 1, 0, run);
  EXPECT_EQ(AdviceOfRule(run, "fewer-cpus").change().shape().cpus_per_task(), 2);
  EXPECT_EQ(AdviceOfRule(run, "less-memory").change().memory_per_node_bytes(), 1800 * kMiB);
}

TEST(MemoryAdviceTest, JvmThatNoVariableReachesKeepsFourTimesItsHeap) {
  v1::Run run = SmallPeak();
  AddRuntime("Java in a clean environment", 1, 4, run);
  EXPECT_EQ(AdvisedGib(run), 25);
  EXPECT_FALSE(AdviceOfRule(run, "less-memory").change().has_java_heap_bytes());
}

TEST(MemoryAdviceTest, JvmWhoseOptionsAreInAFileKeepsItsLimit) {
  v1::Run run = SmallPeak();
  AddRuntime("Java with a file of options", 1, 4, run);
  EXPECT_EQ(AdviceOfRule(run, "less-memory").id(), "");
  EXPECT_THAT(AdviceOfRule(run, "java-heap").text(), testing::HasSubstr("out of that file"));
}

TEST(MemoryAdviceTest, FailedJvmThatFilledItsQuarterGetsMoreOfTheLimit) {
  const auto heap_after = [](uint64_t peak_gib) {
    v1::Run run = SampleRun{.nodes = {{{1, 1, static_cast<double>(peak_gib)}}},
                            .cpus = 1,
                            .memory_gib = 100,
                            .state = v1::JOB_STATE_FAILED}
                      .Build();
    AddRuntime("Java", 1, peak_gib, run);
    return AdviceOfRule(run, "java-heap").change().java_heap_bytes() / kGiB;
  };
  EXPECT_EQ(heap_after(26), 79);
  EXPECT_EQ(heap_after(4), 0);
}

TEST(MemoryAdviceTest, OtherRuntimesKeepFourTimesTheirPeak) {
  v1::Run run = SmallPeak();
  AddRuntime("Node.js", 1, 4, run);
  EXPECT_EQ(AdvisedGib(run), 16);
}

}  // namespace
}  // namespace jobtop
