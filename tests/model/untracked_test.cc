#include "model/untracked.h"

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// Of an owner who has kept 0.8 CPUs busy with these commands, for all of a job's 100 s so far.
v1::Untracked UntrackedWith(const std::string& commands) {
  const auto report = FromText<v1::UntrackedReport>(
      absl::StrCat("stays { start_time: 1000 end_time: 1100 usage { cpu_seconds: 80 } "
                   "activity { cpu_percent: 80 } ",
                   commands, " }"));
  return UntrackedDuring(report, {}, FromText<v1::Period>("start_time: 1000 end_time: 1100"),
                         /*is_shared=*/false);
}

TEST(UntrackedTest, WatchingTheJobIsNoWork) {
  const v1::Untracked untracked = UntrackedWith("commands { name: 'jobtop' cpu_seconds: 80 }");
  EXPECT_EQ(AllUntrackedSeconds(untracked), 0);
  EXPECT_EQ(AllUntrackedCpus(untracked), 0);
  EXPECT_TRUE(untracked.commands().empty());
}

TEST(UntrackedTest, RankBesideAViewStillCounts) {
  const v1::Untracked untracked = UntrackedWith(
      "commands { name: 'solver' cpu_seconds: 60 } commands { name: 'jobtop' cpu_seconds: 20 }");
  EXPECT_DOUBLE_EQ(untracked.cpu_seconds(), 60);
  EXPECT_DOUBLE_EQ(untracked.cpu_percent(), 60);
  ASSERT_EQ(untracked.commands_size(), 1);
  EXPECT_EQ(untracked.commands(0).name(), "solver");
  EXPECT_DOUBLE_EQ(untracked.commands(0).cpu_seconds(), 60);
}

}  // namespace
}  // namespace jobtop
