#include <gtest/gtest.h>

#include <algorithm>

#include "collectors/node/counters.h"

namespace jobtop {
namespace {

std::optional<uint64_t> ValueOfFigure(const NodeCounters& counters, const std::string& figure) {
  const auto found = std::ranges::find(counters, figure, &NodeCounter::figure);
  return found == counters.end() ? std::nullopt : found->value;
}

TEST(LustreMountTest, LinesThatAreLeftOutAreZero) {
  const NodeCounters counters = ParseLustreMount("fs-1", R"(snapshot_time   1700000000.5 secs.nsecs
write_bytes               3 samples [bytes] 10 30 60 1400
write                     3 samples [usecs] 1 9 12 86
open                      5 samples [usecs] 1 9 20 120
)");
  EXPECT_EQ(ValueOfFigure(counters, kLustreWrites), 3);
  EXPECT_EQ(ValueOfFigure(counters, kLustreWriteBytes), 60);
  EXPECT_EQ(ValueOfFigure(counters, "lustre:open"), 5);
  EXPECT_EQ(ValueOfFigure(counters, kLustreReadBytes), 0);
}

TEST(MountStatsTest, CountsWhatAnNfsServerSentOnceForAllItsMounts) {
  const NodeCounters counters = ParseMountStats(
      "device proc mounted on /proc with fstype proc\n"
      "device s:/h mounted on /h with fstype nfs4 statvers=1.1\n\tbytes:\t1 2 3 4 50 60 7 8\n"
      "device s:/h/a mounted on /a with fstype nfs4 statvers=1.1\n\tbytes:\t1 2 3 4 50 60 7 8\n");
  EXPECT_EQ(counters.size(), 2);
  EXPECT_EQ(ValueOfFigure(counters, "nfs_read_bytes"), 50);
  EXPECT_EQ(ValueOfFigure(counters, "nfs_write_bytes"), 60);
}

}  // namespace
}  // namespace jobtop
