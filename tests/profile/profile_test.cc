#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/sampling/profile/process_profile.h"
#include "daemon/sampling/profile/profile_figures.h"
#include "daemon/sampling/profile/rank_times.h"
#include "model/timeline.h"

namespace jobtop {
namespace {

constexpr uint64_t kInProgram = 0x1100;
constexpr uint64_t kInLibc = 0x2100;
constexpr uint64_t kInMpi = 0x3100;
constexpr uint64_t kInLibevent = 0x4100;
constexpr uint64_t kInMaths = 0x5100;
constexpr uint64_t kInData = 0x6100;

CodeKinds KindsOfTest() {
  return CodeKinds(CodeMap::Parse(R"(1000-2000 r-xp 00000000 08:01 1 /home/a b/solver
2000-3000 r-xp 00000000 08:01 2 /usr/lib/libc.so.6
3000-4000 r-xp 00000000 08:01 3 /opt/lib/libopen-pal.so.40 (deleted)
4000-5000 r-xp 00000000 08:01 4 /usr/lib/libevent_core-2.1.so.7
5000-6000 r-xp 00000000 08:01 5 /usr/lib/libm.so.6
6000-7000 rw-p 00000000 08:01 3 /opt/lib/libopen-pal.so.40 (deleted)
)"));
}

// `words` are the words of the stack that are not 0, by their place.
SampleVerdict VerdictOn(ClockSample sample, const std::map<size_t, uint64_t>& words = {}) {
  std::vector<uint64_t> stack(64);
  for (const auto& [place, word] : words) stack[place] = word;
  sample.stack = {reinterpret_cast<const char*>(stack.data()), 8 * stack.size()};
  return KindsOfTest().Classify(sample).value_or(SampleVerdict{.use = CpuUse::kGpuWait});
}

constexpr ClockSample kLibcSample{.address = kInLibc, .may_follow_system_call = false};
constexpr ClockSample kSystemCallSample{.in_kernel = true, .address = kInLibc};

TEST(CodeKindsTest, KernelWorksForWhoeverEnteredIt) {
  EXPECT_EQ(VerdictOn({.address = kInMaths}).use, CpuUse::kMaths);
  EXPECT_EQ(VerdictOn({.in_kernel = true, .address = kInMaths}).use, CpuUse::kKernel);
  EXPECT_EQ(VerdictOn({.in_kernel = true, .address = kInMpi}).use, CpuUse::kMpi);
  EXPECT_EQ(VerdictOn(kSystemCallSample, {{3, kInLibc}, {9, kInProgram}}).use, CpuUse::kKernel);
  EXPECT_EQ(VerdictOn(kSystemCallSample, {{5, kInLibevent}, {29, kInMpi}}).use, CpuUse::kMpi);
}

TEST(CodeKindsTest, LibcWorksForANearCaller) {
  EXPECT_EQ(VerdictOn(kLibcSample, {{0, kInMpi}, {9, kInProgram}}).use, CpuUse::kMpi);
  EXPECT_EQ(VerdictOn(kLibcSample, {{0, kInData}, {1, kInProgram}}).use, CpuUse::kProgram);
  EXPECT_EQ(VerdictOn({.address = kInLibc, .link = kInMpi}, {{1, kInProgram}}).use, CpuUse::kMpi);
}

TEST(CodeKindsTest, StaleAddressInALargeFrameIsNoCaller) {
  EXPECT_EQ(VerdictOn(kLibcSample, {{19, kInMpi}}).use, CpuUse::kProgram);
  EXPECT_EQ(VerdictOn(kLibcSample, {{15, kInLibevent}, {19, kInMpi}}).use, CpuUse::kProgram);
}

TEST(CodeKindsTest, ProgressMustBeBeyondDoubt) {
  EXPECT_TRUE(VerdictOn({.address = kInProgram}, {{1, kInMpi}}).is_progress);
  EXPECT_TRUE(VerdictOn(kSystemCallSample, {{1, kInProgram}}).is_progress);
  EXPECT_FALSE(VerdictOn(kSystemCallSample, {{1, kInProgram}, {5, kInMpi}}).is_progress);
  EXPECT_FALSE(VerdictOn(kLibcSample).is_progress);
  EXPECT_FALSE(VerdictOn({.address = kInMpi}).is_progress);
}

TEST(ProcessProfileTest, HoldsTimeBackUntilItsSamplesHaveAMap) {
  ProcessProfile profile({.seconds = 1}, /*samples_kernel=*/true);
  for (const uint64_t address : {kInMpi, kInMpi, kInMpi, kInProgram})
    profile.Add({.address = address}, 0.05);
  EXPECT_EQ(profile.Advance({.seconds = 3}).total(), 0);
  profile.SetMap(KindsOfTest());
  const CpuSplit split = profile.Advance({.seconds = 5});
  EXPECT_DOUBLE_EQ(split[CpuUse::kMpi], 3);
  EXPECT_DOUBLE_EQ(split.total(), 4);
}

TEST(ProcessProfileTest, BurstShowsProgressButLeavesTheSharesAlone) {
  ProcessProfile profile({}, /*samples_kernel=*/true);
  profile.SetMap(KindsOfTest());
  profile.Add({.address = kInMpi}, 0.05);
  for (int i = 0; i < 100; ++i) profile.Add({.address = kInProgram}, 0);
  EXPECT_DOUBLE_EQ(profile.Advance({.seconds = 2})[CpuUse::kMpi], 2);
  const ProcessProfile::Counts counts = profile.TakeCounts();
  EXPECT_EQ(counts.samples, 1);
  EXPECT_EQ(counts.progress_samples, 0);
  EXPECT_EQ(counts.burst_progress_samples, 100);
}

TEST(ProcessProfileTest, AddressInLibcsFrameCountsOnlyBesideOtherWaiting) {
  const auto share_in_mpi = [](size_t place, int of_mpi) {
    std::vector<uint64_t> stack(8);
    stack[place] = kInMpi;
    ClockSample in_libc = kLibcSample;
    in_libc.stack = {reinterpret_cast<const char*>(stack.data()), 8 * stack.size()};
    ProcessProfile profile({}, /*samples_kernel=*/true);
    profile.SetMap(KindsOfTest());
    for (int i = 0; i < 1000; ++i)
      profile.Add(i % 10 < of_mpi ? ClockSample{.address = kInMpi} : in_libc, 0.001);
    return profile.Advance({.seconds = 1})[CpuUse::kMpi];
  };
  EXPECT_EQ(share_in_mpi(3, 0), 0);
  EXPECT_NEAR(share_in_mpi(3, 1), 0.125, 1e-6);
  EXPECT_NEAR(share_in_mpi(3, 8), 1, 1e-6);
  EXPECT_NEAR(share_in_mpi(0, 0), 1, 1e-6);
}

TEST(ProcessProfileTest, RareSamplesStillGiveTheRightShare) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  ProcessProfile profile({}, /*samples_kernel=*/true);
  profile.SetMap(KindsOfTest());
  CpuSplit sum;
  for (int second = 1; second <= 20'000; ++second) {
    if (random() % 4 == 0) profile.Add({.address = random() % 10 < 3 ? kInMpi : kInProgram}, 4);
    sum += profile.Advance({.seconds = static_cast<double>(second)});
  }
  EXPECT_NEAR(sum.total(), 20'000, 1e-6);
  EXPECT_NEAR(sum[CpuUse::kMpi], 6000, 500);
}

TEST(ProcessProfileTest, RecentSharesForgetAnEarlierPhase) {
  ProcessProfile profile({}, /*samples_kernel=*/true);
  profile.SetMap(KindsOfTest());
  for (int i = 1; i <= 1200; ++i) {
    profile.Add({.address = i <= 1000 ? kInProgram : kInMpi}, 0.05);
    if (i % 20 == 0) profile.Advance({.seconds = 0.05 * i});
  }
  EXPECT_GT(profile.RecentShares().value_or(CpuSplit()).waiting(), 0.98);
}

TEST(ProcessProfileTest, UnsampledSystemTimeGoesToWhoeverMakesSystemCalls) {
  ProcessProfile profile({}, /*samples_kernel=*/false);
  profile.SetMap(KindsOfTest());
  profile.Add({.address = kInMpi}, 0.05);
  EXPECT_DOUBLE_EQ(profile.Advance({.seconds = 1, .system_seconds = 0.75})[CpuUse::kKernel], 0.75);
  profile.Add({.address = kInLibc, .link = kInMpi}, 0.05);
  EXPECT_DOUBLE_EQ(profile.Advance({.seconds = 2, .system_seconds = 1.5})[CpuUse::kMpi], 1);
  EXPECT_EQ(profile.TakeCounts().doubtful_seconds, 0);
  profile.Advance({.seconds = 3, .system_seconds = 2.25, .moved_bytes = 4'000'000'000});
  EXPECT_DOUBLE_EQ(profile.TakeCounts().doubtful_seconds, 0.75);
}

CpuSplit SplitOf(double work_seconds, double mpi_seconds) {
  CpuSplit split;
  split[CpuUse::kProgram] = work_seconds;
  split[CpuUse::kMpi] = mpi_seconds;
  return split;
}

v1::Part PartOf(const ProfileFigures& figures) {
  v1::Part part;
  figures.Describe(part);
  return part;
}

TEST(ProfileFiguresTest, FewSamplesOrMuchDoubtLeaveThemUnknown) {
  ProfileFigures figures;
  figures.Add({.end_time = 1, .cpu_seconds = 1, .uses = SplitOf(0, 1), .samples = 15});
  EXPECT_FALSE(PartOf(figures).usage().has_mpi_seconds());
  figures.Add({.end_time = 2, .cpu_seconds = 1, .uses = SplitOf(1, 0), .samples = 1});
  EXPECT_EQ(PartOf(figures).usage().mpi_seconds(), 1);
  figures.Add({.end_time = 3, .cpu_seconds = 1, .samples = 20, .doubtful_seconds = 0.5});
  EXPECT_FALSE(PartOf(figures).usage().has_mpi_seconds());
}

TEST(ProfileFiguresTest, UsesNeverExceedTheCpuTime) {
  ProfileFigures figures;
  figures.Add({.end_time = 1, .cpu_seconds = 2, .uses = SplitOf(0, 3), .samples = 40});
  EXPECT_EQ(PartOf(figures).usage().mpi_seconds(), 2);
  figures.Add({.end_time = 2, .cpu_seconds = 2});
  EXPECT_EQ(PartOf(figures).usage().mpi_seconds(), 3);
}

TEST(ProfileFiguresTest, OnlyAJobThatWaitsGetsATimeline) {
  ProfileFigures figures;
  figures.Add({.end_time = 100, .cpu_seconds = 100, .uses = SplitOf(99.9, 0.1), .samples = 99});
  EXPECT_FALSE(PartOf(figures).has_timeline());
  figures.Add({.end_time = 110, .cpu_seconds = 10, .uses = SplitOf(0, 10), .samples = 99});
  const std::vector<TimelinePoint> points =
      PointsOf(PartOf(figures).timeline(), v1::QUANTITY_WAITING);
  ASSERT_FALSE(points.empty());
  EXPECT_NEAR(points.back().mean, 1, 0.01);
}

v1::Rank RankOf(const std::string& group, uint32_t number) {
  v1::Rank rank;
  rank.set_group(group);
  rank.set_number(number);
  return rank;
}

TEST(RankTimesTest, LargestGroupOutlastsAThousandStepsAndARestart) {
  RankTimes times;
  times.Add(RankOf("main", 4), SplitOf(1, 99));
  times.Add(RankOf("main", 5), SplitOf(90, 10));
  times.Add(RankOf("main", 5), SplitOf(1, 0));
  for (int step = 0; step < 1000; ++step) times.Add(RankOf(absl::StrCat(step), 0), SplitOf(1, 1));
  store::Checkpoint checkpoint;
  times.Save(checkpoint);
  EXPECT_LE(checkpoint.rank_groups_size(), 32);

  RankTimes restored;
  restored.Restore(checkpoint);
  v1::Part part;
  restored.Describe(part);
  ASSERT_EQ(part.rank_work_size(), 4);
  const v1::RankWork& work = part.rank_work(0);
  EXPECT_EQ(work.group(), "main");
  EXPECT_EQ(work.ranks(), 2);
  EXPECT_EQ(work.mpi_seconds(), 109);
  EXPECT_EQ(work.busiest().work_seconds(), 91);
  EXPECT_EQ(work.idlest().number(), 4);
}

}  // namespace
}  // namespace jobtop
