#include "model/stacks.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "model/report/stack_report.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using testing::ElementsAre;

v1::Stacks StacksOfRank(uint32_t rank, const std::string& node, const std::string& frames) {
  return FromText<v1::Stacks>(absl::StrCat(
      "groups { count: 1 main_threads: true command: 'solver' node_count: 1 nodes: '", node,
      "' pid: ", 100 + rank, " ranks { firsts: ", rank, " lasts: ", rank, " } ", frames, " }"));
}

v1::Stacks MergedStacks(const std::vector<v1::Stacks>& all, StackNodes nodes) {
  v1::Stacks total;
  for (const v1::Stacks& each : all) AddStacks(each, nodes, total);
  return total;
}

std::string CallOf(const std::string& function) {
  return absl::StrCat("frames { function: '", function, "' }");
}

TEST(StacksTest, OddRankComesFirst) {
  std::vector<v1::Stacks> all;
  all.reserve(256);
  for (uint32_t rank = 0; rank < 256; ++rank) {
    all.push_back(
        StacksOfRank(rank, absl::StrCat("n", rank), CallOf(rank == 17 ? "read" : "MPI_Allreduce")));
  }
  const v1::Stacks total = MergedStacks(all, StackNodes::kDifferent);
  ASSERT_EQ(total.groups_size(), 2);
  EXPECT_EQ(RanksText(total.groups(0).ranks()), "17");
  EXPECT_EQ(total.groups(0).pid(), 117);
  const v1::StackGroup& others = total.groups(1);
  EXPECT_EQ(RanksText(others.ranks()), "0-16,18-255");
  EXPECT_EQ(CountRanks(others.ranks()), 255);
  EXPECT_EQ(others.node_count(), 255);
  EXPECT_EQ(others.nodes_size(), 8);
  EXPECT_FALSE(others.has_pid());
}

TEST(StacksTest, OnlyTheInnermostLineMayDiffer) {
  const auto at = [](uint32_t rank, int inner, int outer) {
    return StacksOfRank(rank, "n1",
                        absl::StrCat("frames { function: 'solve' line: ", inner,
                                     " } frames { function: 'main' line: ", outer, " }"));
  };
  const v1::Stacks total =
      MergedStacks({at(0, 5, 20), at(1, 6, 20), at(2, 5, 20), at(3, 5, 21)}, StackNodes::kSame);
  ASSERT_EQ(total.groups_size(), 2);
  EXPECT_EQ(total.groups(0).frames(0).line(), 5);
  EXPECT_EQ(RanksText(total.groups(1).ranks()), "0-2");
  EXPECT_FALSE(total.groups(1).frames(0).has_line());
  EXPECT_EQ(total.groups(1).node_count(), 1);
}

TEST(StacksTest, TooManyGroupsLeaveTheLargestAndCountTheRest) {
  std::vector<v1::Stacks> all;
  all.reserve(400);
  for (uint32_t rank = 0; rank < 400; ++rank)
    all.push_back(StacksOfRank(rank, "n1", CallOf(absl::StrCat("f", std::min(rank, 300U)))));
  v1::Stacks unmerged;
  for (const v1::Stacks& each : all) unmerged.MergeFrom(each);
  const v1::Stacks total = MergedStacks({unmerged}, StackNodes::kSame);
  ASSERT_EQ(total.groups_size(), kMaxStackGroups);
  EXPECT_EQ(total.groups().rbegin()->count(), 100);
  EXPECT_EQ(total.omitted_threads(), 301 - kMaxStackGroups);
}

TEST(StacksTest, MalformedRanksDoNoHarm) {
  const auto odd = FromText<v1::Stacks>(
      "groups { count: 1 ranks { firsts: [9, 4294967295, 3] lasts: [2, 4294967295] } }");
  EXPECT_EQ(RanksText(MergedStacks({odd, odd}, StackNodes::kDifferent).groups(0).ranks()),
            "9,4294967295");
}

TEST(StacksTest, AnyOrderOfMergingGivesTheGroupsOfAPlainCount) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::mt19937 random(seed);
    const uint32_t node_count = 1 + random() % 20;
    std::vector<v1::Stacks> of_node(node_count);
    std::map<std::string, std::set<uint32_t>> ranks_in;
    std::map<std::string, std::set<uint32_t>> nodes_in;
    for (uint32_t rank = 0; rank < 60; ++rank) {
      const uint32_t node = random() % node_count;
      const std::string function = absl::StrCat("f", random() % (1 + random() % 6));
      const std::string frames =
          absl::StrCat("frames { function: '", function, "' line: ", 1 + random() % 2, " }");
      AddStacks(StacksOfRank(rank, absl::StrCat("n", node), frames), StackNodes::kSame,
                of_node[node]);
      ranks_in[function].insert(rank);
      nodes_in[function].insert(node);
    }
    const v1::Stacks flat = MergedStacks(of_node, StackNodes::kDifferent);
    ASSERT_EQ(flat.groups_size(), ranks_in.size());
    EXPECT_TRUE(std::ranges::is_sorted(flat.groups(), {}, &v1::StackGroup::count));
    for (const v1::StackGroup& group : flat.groups()) {
      std::set<uint32_t> ranks;
      for (int i = 0; i < group.ranks().firsts_size(); ++i) {
        for (uint32_t rank = group.ranks().firsts(i); rank <= group.ranks().lasts(i); ++rank)
          ranks.insert(rank);
      }
      EXPECT_EQ(ranks, ranks_in[group.frames(0).function()]);
      EXPECT_EQ(group.count(), ranks.size());
      EXPECT_EQ(group.node_count(), nodes_in[group.frames(0).function()].size());
    }
    while (of_node.size() > 1) {
      std::ranges::shuffle(of_node, random);
      AddStacks(of_node.back(), StackNodes::kDifferent, of_node.front());
      of_node.pop_back();
    }
    EXPECT_EQ(of_node[0].DebugString(), flat.DebugString());
  }
}

// Returns the innermost function of each group that is shown by default.
std::vector<std::string> ShownCalls(const std::string& groups) {
  const auto stacks = FromText<v1::Stacks>(groups);
  std::vector<std::string> names;
  for (const v1::StackGroup* group : ChooseStackGroups(stacks, /*all_threads=*/false).groups)
    names.push_back(group->frames(0).function());
  return names;
}

constexpr const char* kFurtherThreads = R"(
    groups { count: 1 frames { function: 'epoll_wait' kind: CODE_KIND_SYSTEM }
             frames { kind: CODE_KIND_MPI } }
    groups { count: 1 frames { function: 'read' kind: CODE_KIND_SYSTEM }
             frames { function: 'load' } })";

TEST(ChooseStackGroupsTest, FurtherThreadsAreShownIfTheMainOneWaitsForThem) {
  const auto with_main = [](const char* function) {
    return ShownCalls(absl::StrCat("groups { count: 1 main_threads: true frames { function: '",
                                   function, "' kind: CODE_KIND_SYSTEM } }", kFurtherThreads));
  };
  EXPECT_THAT(with_main("nanosleep"), ElementsAre("nanosleep"));
  EXPECT_THAT(with_main("pthread_join"), ElementsAre("pthread_join", "read"));
  EXPECT_THAT(with_main("futex"), ElementsAre("futex", "read"));
  EXPECT_THAT(ShownCalls(kFurtherThreads), ElementsAre("read"));
}

TEST(ChooseStackGroupsTest, RunningThreadIsShownUnlessTheMainOneWorksToo) {
  const std::string worker = "groups { count: 1 running: 1 frames { function: 'worker' } }";
  const std::string main = "groups { count: 1 running: 1 main_threads: true frames { function: ";
  EXPECT_THAT(ShownCalls(main + "'solve' } }" + worker), ElementsAre("solve"));
  EXPECT_THAT(ShownCalls(main + "'MPI_Recv' kind: CODE_KIND_MPI } }" + worker),
              ElementsAre("MPI_Recv", "worker"));
}

TEST(ChooseStackGroupsTest, LaunchersAreShownOnlyIfBlockedOrAlone) {
  const std::string group = "groups { count: 1 main_threads: true ";
  const std::string launcher = group + "launchers: true frames { function: 'poll' } }";
  const std::string program = group + "frames { function: 'solve' } }";
  const std::string stuck = group + "launchers: true blocked: 1 frames { function: 'open' } }";
  EXPECT_THAT(ShownCalls(program + launcher + stuck), ElementsAre("solve", "open"));
  EXPECT_THAT(ShownCalls(launcher), ElementsAre("poll"));
}

}  // namespace
}  // namespace jobtop
