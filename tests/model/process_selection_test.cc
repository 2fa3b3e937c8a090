#include "model/process_selection.h"

#include <gmock/gmock.h>

#include "tests/support/messages.h"

namespace jobtop {
namespace {

class ProcessSelectionTest : public testing::Test {
 protected:
  v1::PartView Select(const std::string& query, std::optional<uint32_t> only_user) const {
    v1::PartView view;
    size_t budget = SIZE_MAX;
    SelectProcesses(FromText<v1::ProcessQuery>(query), processes_, only_user, budget, view);
    return view;
  }

  const std::vector<v1::Process> processes_ = {
      FromText<v1::Process>("pid: 1 uid: 1000 name: 'work' command: 'own' wait_channel: 'own'"),
      FromText<v1::Process>("pid: 2 uid: 0 name: 'mount' command: 'secret' wait_channel: 'secret' "
                            "read_bytes_per_second: 4711 thread_list { name: 'secret' }"),
      FromText<v1::Process>("pid: 3 name: 'unowned' command: 'secret'")};
};

TEST_F(ProcessSelectionTest, NoFormOfAnswerHoldsAnotherUsersDetails) {
  for (const char* query : {"threads: true", "tree: true", "fold_members: 3", "pid: 2"}) {
    EXPECT_THAT(Select(query, std::nullopt).DebugString(), testing::HasSubstr("secret"));
    EXPECT_THAT(
        Select(query, 1000).DebugString(),
        testing::AllOf(testing::HasSubstr("mount"), Not(testing::ContainsRegex("secret|4711"))));
  }
}

TEST_F(ProcessSelectionTest, FilterDoesNotCountMatchesInAnotherUsersCommandLine) {
  EXPECT_EQ(Select("filter: 'secr'", std::nullopt).matching_processes(), 2);
  EXPECT_EQ(Select("filter: 'secr'", 1000).matching_processes(), 0);
  EXPECT_EQ(Select("filter: 'mount'", 1000).matching_processes(), 1);
}

TEST_F(ProcessSelectionTest, CensusNamesOnlyTheCallersWaitChannel) {
  const auto channel = [this](const std::string& name, std::optional<uint32_t> only_user) {
    v1::ProcessCensus census;
    census.set_stuck_wait_channel(name);
    return CensusFor(only_user, census, processes_).stuck_wait_channel();
  };
  EXPECT_EQ(channel("own", 1000), "own");
  EXPECT_EQ(channel("secret", 1000), "");
  EXPECT_EQ(channel("secret", std::nullopt), "secret");
}

}  // namespace
}  // namespace jobtop
