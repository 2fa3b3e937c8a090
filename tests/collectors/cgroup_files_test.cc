#include "collectors/cgroup/cgroup_files.h"

#include <gmock/gmock.h>

#include "collectors/cgroup/hierarchy.h"
#include "collectors/kernel_text.h"

namespace jobtop {
namespace {

TEST(MemoryStatTest, TmpfsIsUsedAndCacheIsNot) {
  for (const std::optional<MemoryLevels>& parsed :
       {ParseMemoryStatV2("anon 250\nfile 740\nfile_mapped 1\nshmem 30\n"),
        ParseMemoryStatV1("rss 1\ncache 1\ntotal_cache 740\ntotal_rss 250\ntotal_shmem 30\n")}) {
    const MemoryLevels levels = parsed.value_or(MemoryLevels());
    EXPECT_EQ(levels.used_bytes, 280);
    EXPECT_EQ(levels.tmpfs_bytes, 30);
    EXPECT_EQ(levels.cache_bytes, 710);
  }
  EXPECT_FALSE(ParseMemoryStatV2(""));
}

TEST(MemoryLimitTest, NoLimitIsUnknown) {
  EXPECT_EQ(ParseMemoryLimit("4096\n"), 4096);
  for (const char* text : {"max\n", "9223372036854771712\n", "-1\n", ""}) {
    EXPECT_FALSE(ParseMemoryLimit(text)) << text;
  }
}

TEST(CgroupTimesTest, EachVersionHasItsOwnUnits) {
  EXPECT_EQ(ParseCpuStat("usage_usec 4000000\nuser_usec 3000000\nsystem_usec 1000000\n")
                .value_or(CpuTime())
                .user_share,
            0.75);
  EXPECT_EQ(ParseCpuacct("4000000000\n", "").value_or(CpuTime()).seconds, 4);
  EXPECT_EQ(ParseThrottledSeconds("nr_throttled 9\nthrottled_usec 2000000\n"), 2);
  EXPECT_EQ(ParseThrottledSeconds("nr_throttled 9\nthrottled_time 2000000000\n"), 2);
  EXPECT_EQ(ParsePressureSeconds("some avg10=1.00 total=3000000\nfull avg10=0.00 total=1\n"), 3);
}

TEST(CgroupListsTest, PidsAndCpus) {
  EXPECT_THAT(ParsePids("12\n0\n7\n"), testing::UnorderedElementsAre(7, 12));
  EXPECT_THAT(ParseCpuList("0-2,8\n"), testing::ElementsAre(0, 1, 2, 8));
  EXPECT_THAT(ParseCpuList("0-4000000000"), testing::IsEmpty());
}

TEST(HierarchyTest, IsToldByItsDirectory) {
  EXPECT_EQ(HierarchyNamed("cpu,cpuacct"), (Hierarchy{.cpu = true, .cpuacct = true}));
  EXPECT_EQ(HierarchyNamed("unified"), Hierarchy{.unified = true});
  EXPECT_FALSE(HierarchyNamed("devices"));
}

}  // namespace
}  // namespace jobtop
