// Stacks that are merged on the way up a tree of simulated daemons.
#include <gmock/gmock.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/live/stack_call.h"
#include "gather/job_locator.h"
#include "gather/job_stacks.h"
#include "model/stacks.h"
#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"
#include "tests/support/simulated_nodes.h"
#include "views/stack_json.h"

namespace jobtop {
namespace {

// Job 7 has four ranks on each node. Rank 17 reads, and the others wait for it.
class StackTreeTest : public testing::Test {
 protected:
  void Plan(size_t node_count) {
    auto facts = FromText<v1::Facts>(
        "job_id: '7' display_id: '7' uid: 1000 state: JOB_STATE_RUNNING start_time: 1000");
    std::vector<NodeAddress> addresses;
    for (size_t i = 0; i < node_count; ++i) {
      addresses.push_back(SimulatedNodes::AddressOf(absl::StrCat("c", i)));
      facts.add_hosts(addresses.back().name);
    }
    plan_ = PlanForNodes(std::move(addresses), {"7"});
    plan_.question = {.typed_id = "7", .scheduler_asked = true, .started = {facts}};
  }

  v1::NodeReport Report(const std::string& node) const {
    uint32_t index = 0;
    EXPECT_TRUE(absl::SimpleAtoi(node.substr(1), &index));
    auto report = FromText<v1::NodeReport>(
        absl::StrCat("parts { part { job_id: '7' uid: 1000 sequence: 1 node: '", node,
                     "' start_time: ", 1000 + index % 3, " } }"));
    v1::PartView& view = *report.mutable_parts(0);
    if (const auto problem = problems_.find(node); problem != problems_.end()) {
      view.set_stacks_problem(problem->second);
      return report;
    }
    for (uint32_t rank = 4 * index; rank < 4 * index + 4; ++rank) {
      AddStacks(FromText<v1::Stacks>(absl::StrCat(
                    "take_time: 2000 groups { count: 1 main_threads: true node_count: 1 nodes: '",
                    node, "' ranks { firsts: ", rank, " lasts: ", rank, " } frames { function: '",
                    rank == 17 ? "read" : "MPI_Allreduce", "' } }")),
                StackNodes::kSame, *view.mutable_stacks());
    }
    return report;
  }

  void Step() {
    clock_.Advance(0.01);
    nodes_.Step();
  }

  absl::StatusOr<StackReport> Call() {
    StackCall call(nodes_.SourcesOf("login"), plan_);
    for (int step = 0; step < 6000; ++step) {
      if (std::optional<absl::StatusOr<StackReport>> report = call.Poll()) return *report;
      Step();
    }
    return absl::DeadlineExceededError("the call never ended");
  }

  FakeClock clock_;
  JobPlan plan_;
  std::map<std::string, std::string> problems_;  // A node of release 0.1 gives an empty one.
  SimulatedNodes nodes_{clock_, [this](const std::string& node, auto) { return Report(node); }};
};

TEST_F(StackTreeTest, HeadsMergeStacksIntoWhatDirectCallsWouldGive) {
  Plan(1100);
  NodeTree tree(nodes_.SourcesOf("login"), TreePlace());
  tree.Open(RequestForStacks(plan_));
  for (tree.Poll(); !tree.all_heard(); tree.Poll()) Step();
  std::vector<NodeAnswer> flat;
  for (const NodeAddress& node : plan_.nodes) flat.push_back({node.name, Report(node.name)});
  const auto json_of = [this](const std::vector<NodeAnswer>& answers) {
    const RunBuilder builder(answers);
    return StackReportJson(*MergeStacks(MergeJobs(plan_.question, builder), builder), false);
  };
  EXPECT_EQ(json_of(tree.answers()), json_of(flat));
  EXPECT_EQ(Json::parse(json_of(flat))["groups"][1]["count"], 4399);

  size_t bytes = 0;
  for (const NodeAnswer& answer : tree.answers()) {
    const v1::PartView& view = answer.report->parts(0);
    bytes += view.stacks().ByteSizeLong() + view.pooled().stacks().ByteSizeLong();
  }
  EXPECT_LT(bytes, 10'000);
  EXPECT_EQ(nodes_.calls_made_by["login"], 1);
  EXPECT_THAT(nodes_.calls_of_nodes,
              testing::Each(testing::AllOf(
                  testing::Field(&FanOut::Call::is_private, true),
                  testing::Field(&FanOut::Call::work_seconds, kMaxStackAnswerSeconds))));
}

TEST_F(StackTreeTest, NodesWithoutStacksAreNamedWithTheirReasons) {
  Plan(100);
  nodes_.health["c50"] = SimulatedNodes::Health::kStopped;
  problems_ = {{"c9", "it is busy"}, {"c10", "it is busy"}, {"c70", ""}};
  const absl::StatusOr<StackReport> report = Call();
  ASSERT_TRUE(report.ok()) << report.status();
  EXPECT_THAT(report->missing_nodes, testing::ElementsAre("c10", "c50", "c70", "c9"));
  EXPECT_THAT(report->warnings,
              testing::UnorderedElementsAre("no figures from c50: it is stopped",
                                            "no stacks from c[9-10]: it is busy",
                                            testing::ContainsRegex("c70: .* too old")));
  EXPECT_EQ(RanksText(report->entries.at(0).stacks.groups(1).ranks()),
            "0-16,18-35,44-199,204-279,284-399");
}

TEST_F(StackTreeTest, ItIsAnErrorIfNoNodeTakesStacks) {
  Plan(2);
  problems_ = {{"c0", "it is busy"}, {"c1", "it is busy"}};
  EXPECT_EQ(Call().status(),
            absl::UnavailableError("cannot take the stacks of job 7 on c[0-1]: it is busy"));
}

}  // namespace
}  // namespace jobtop
