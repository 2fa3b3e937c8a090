#include "daemon/sampling/figures/memory_need.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "common/units.h"

namespace jobtop {
namespace {

// Returns the highest need, in MiB, of a job whose mapped MiB are a function of its CPU seconds.
uint64_t ReusedMib(int seconds, const std::function<double(double)>& mapped,
                   double fetched_mib_per_second = 0) {
  MappedReuse reuse;
  uint64_t most = 0;
  for (int second = 2; second <= seconds; second += 2) {
    most = std::max(most, reuse.Add({.mapped_bytes = static_cast<uint64_t>(mapped(second) * kMiB),
                                     .cpu_seconds = 1.0 * second,
                                     .fetched_bytes = static_cast<uint64_t>(fetched_mib_per_second *
                                                                            second * kMiB)}));
  }
  return most / kMiB;
}

TEST(MappedReuseTest, StreamIsNoNeed) {
  EXPECT_LT(ReusedMib(3600, [](double t) { return 10 * t; }), 100);
  const auto at_limit = [](double t) { return std::min(100 * t, 4000.0); };
  EXPECT_LT(ReusedMib(3600, at_limit, 100), 100);
}

TEST(MappedReuseTest, FileThatIsReadAtRandomIsNeededWhole) {
  for (const double pace : {0.1, 30.0, 600.0}) {
    const auto mapped = [pace](double t) { return 8000 * (1 - std::exp(-t / pace)); };
    EXPECT_GT(ReusedMib(3600, mapped), 7500) << pace;
  }
}

TEST(MappedReuseTest, FileThatCommandsMapInTurnIsNeeded) {
  EXPECT_GT(ReusedMib(100, [](double t) { return 1000 * std::fmod(t, 7) / 6; }), 950);
}

TEST(MappedReuseTest, IndexThatTakesMostOfTheJobToLoadIsNeeded) {
  for (const double load : {500.0, 600.0, 700.0, 800.0})
    EXPECT_EQ(ReusedMib(1000, [load](double t) { return 9000 * std::min(t / load, 1.0); }), 9000);
}

TEST(MappedReuseTest, FileThatIsMappedLateIsNeeded) {
  const auto mapped = [](double t) { return t < 20 ? 50 * t : (t > 36'000 ? 9000 : 10); };
  EXPECT_EQ(ReusedMib(36'020, mapped), 9000);
}

class MemoryNeedTest : public testing::Test {
 protected:
  uint64_t EndWindowMib(const NeedEvidence& processes = {}) {
    need_.AddPoll(memory_, 0);
    need_.EndWindow(memory_.levels.used_bytes, processes, activity_, usage_);
    return need_.bytes() / kMiB;
  }

  CgroupMemory memory_{.levels = {.used_bytes = 1000 * kMiB}, .limit_bytes = 8000 * kMiB};
  MemoryNeed need_;
  v1::Activity activity_;
  v1::Usage usage_;
};

TEST_F(MemoryNeedTest, FileThatBriefCommandsMapBetweenSamplesIsNeeded) {
  memory_.levels.used_bytes = 5 * kMiB;
  uint64_t need_mib = 0;
  for (int second = 1; second <= 8; ++second) {
    usage_.set_cpu_seconds(second);
    need_mib = EndWindowMib({.exited_high_water_bytes = 405 * kMiB});
  }
  EXPECT_EQ(need_mib, 405);
}

TEST_F(MemoryNeedTest, BriefCommandsOwnMemoryIsNotTakenForFiles) {
  memory_.levels.used_bytes = 400 * kMiB;
  uint64_t need_mib = 0;
  for (int second = 1; second <= 8; ++second) {
    usage_.set_cpu_seconds(second);
    need_mib = EndWindowMib({.exited_high_water_bytes = 400 * kMiB});
  }
  EXPECT_EQ(need_mib, 400);
}

TEST_F(MemoryNeedTest, CountsSwapAndHugePagesThatTheCgroupDoesNot) {
  activity_.set_swap_bytes(300 * kMiB);
  memory_.reclaim.huge_page_bytes = 200 * kMiB;
  EXPECT_EQ(EndWindowMib({.huge_page_bytes = 200 * kMiB}), 1300);
  EXPECT_EQ(EndWindowMib({.huge_page_bytes = 700 * kMiB}), 1800);
  EXPECT_EQ(usage_.huge_page_peak_bytes(), 500 * kMiB);
}

// CUDA's managed memory is charged in this way.
TEST_F(MemoryNeedTest, CountsKernelMemoryUnlessItCanBeReclaimed) {
  memory_.levels.kernel_bytes = 2500 * kMiB;
  memory_.reclaim.reclaimable_kernel_bytes = 500 * kMiB;
  EXPECT_EQ(EndWindowMib(), 3000);
}

TEST_F(MemoryNeedTest, TakesRecordsOfTheCacheForReclaimableOnCgroupV1) {
  memory_.levels.cache_bytes = 6400 * kMiB;
  memory_.levels.kernel_bytes = 190 * kMiB;
  EXPECT_EQ(EndWindowMib({.kernel_bytes = 5 * kMiB}), 1005);
}

TEST_F(MemoryNeedTest, PagesCountAsGivenBackOnlyIfTheProcessesAgree) {
  memory_.levels.lazy_free_bytes = 400 * kMiB;
  // The pages were in use until some moment of this window.
  EXPECT_EQ(EndWindowMib({.lazy_free_bytes = 400 * kMiB}), 1000);
  memory_.levels.used_bytes = 1500 * kMiB;
  EXPECT_EQ(EndWindowMib({.lazy_free_bytes = 400 * kMiB}), 1100);
  EXPECT_EQ(EndWindowMib(), 1500);
}

TEST_F(MemoryNeedTest, FilesCountOnlyWhileTheyAreReadAndUpToTheLimit) {
  memory_.reclaim.active_cache_bytes = 2000 * kMiB;
  EXPECT_EQ(EndWindowMib(), 1000);
  usage_.set_read_bytes(100 * kGiB);
  EXPECT_EQ(EndWindowMib(), 3000);
  memory_.levels.used_bytes = 2500 * kMiB;
  EndWindowMib();
  EXPECT_EQ(EndWindowMib(), 3000);
  usage_.set_read_bytes(200 * kGiB);
  EXPECT_EQ(EndWindowMib({.reread_file_bytes = 50 * kGiB}), 8000);
}

TEST_F(MemoryNeedTest, JobThatKeepsFetchingEvictedPagesNeedsItsWholeLimit) {
  memory_.charge.bytes = 7990 * kMiB;
  EXPECT_EQ(EndWindowMib(), 1000);
  memory_.reclaim.thrashed_pages = 1'000'000;
  EXPECT_EQ(EndWindowMib(), 8000);
}

}  // namespace
}  // namespace jobtop
