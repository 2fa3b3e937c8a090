// A tree of simulated daemons must give a command what calls to every node would give it.
#include <gmock/gmock.h>
#include <google/protobuf/util/message_differencer.h>

#include "absl/strings/str_cat.h"
#include "client/live/snapshot.h"
#include "common/host_list.h"
#include "common/units.h"
#include "gather/job_locator.h"
#include "gather/tree/tree_shape.h"
#include "model/advice/assess.h"
#include "schedulers/registry/registry.h"
#include "tests/client/random_job.h"
#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"
#include "tests/support/simulated_nodes.h"

namespace jobtop {
namespace {

using Health = SimulatedNodes::Health;

// Sums that are made in another order differ in their last digits.
void ExpectSame(const google::protobuf::Message& gathered, const google::protobuf::Message& flat) {
  google::protobuf::util::DefaultFieldComparator numbers;
  numbers.set_float_comparison(google::protobuf::util::DefaultFieldComparator::APPROXIMATE);
  numbers.SetDefaultFractionAndMargin(1e-12, 0);
  google::protobuf::util::MessageDifferencer differencer;
  differencer.set_field_comparator(&numbers);
  differencer.IgnoreField(v1::RunNode::descriptor()->FindFieldByName("timeline"));
  std::string differences;
  differencer.ReportDifferencesToString(&differences);
  EXPECT_TRUE(differencer.Compare(flat, gathered)) << differences.substr(0, 2000);
}

std::string Describe(const JobProcess& row) { return row.node + row.process.ShortDebugString(); }

// All of a frame but its runs, as lines of text.
std::vector<std::string> Describe(const LiveSnapshot& frame) {
  std::vector<std::string> lines = frame.report.warnings;
  lines.push_back(absl::StrCat(frame.report.matching_processes));
  for (const JobProcess& row : frame.report.processes) lines.push_back(Describe(row));
  for (const MergedFold& fold : frame.folds) {
    lines.push_back(absl::StrCat(fold.totals.ShortDebugString(), " on ", fold.node_count));
    lines.insert(lines.end(), fold.nodes.begin(), fold.nodes.end());
    lines.insert(lines.end(), fold.steps.begin(), fold.steps.end());
    for (const JobProcess& member : fold.members) lines.push_back(Describe(member));
  }
  for (const v1::PooledRanks& ranks : frame.live_ranks) lines.push_back(ranks.ShortDebugString());
  for (const LiveWarning& warning : frame.warnings)
    lines.push_back(warning.text + warning.explanation);
  return lines;
}

class TreeTest : public testing::Test {
 protected:
  static constexpr double kStepSeconds = 0.01;

  void Make(size_t node_count, uint32_t seed = 1) {
    tree_.reset();
    job_.emplace(seed, node_count);
    nodes_.emplace(clock_, std::bind_front(&RandomJob::Report, &*job_));
  }

  void Open(const v1::NodeQuestion& question, const TreePlace& place = {}, bool eager = false) {
    TreeRequestBuilder builder;
    for (const std::string& host : job_->facts.hosts())
      builder.Add(SimulatedNodes::AddressOf(host), question);
    TreeRequest request = std::move(builder).Build(/*may_pool=*/true);
    request.gather.set_eager(eager);
    if (!tree_) tree_.emplace(nodes_->SourcesOf("login"), place);
    tree_->Open(std::move(request));
  }

  static v1::NodeQuestion Once() {
    v1::NodeQuestion question;
    question.mutable_get_parts()->mutable_jobs()->add_job_ids("7");
    return question;
  }

  static v1::NodeQuestion Watch() {
    v1::NodeQuestion question;
    question.mutable_watch_parts()->mutable_jobs()->add_job_ids("7");
    return question;
  }

  // Returns the seconds that passed until the condition held.
  double RunUntil(const std::function<bool()>& holds) {
    const double began = clock_.Uptime();
    for (tree_->Poll(); !holds() && clock_.Uptime() < began + 60; tree_->Poll()) {
      clock_.Advance(kStepSeconds);
      nodes_->Step();
    }
    EXPECT_TRUE(holds());
    return clock_.Uptime() - began;
  }

  double AwaitAll() {
    return RunUntil([this] { return tree_->all_heard(); });
  }

  double AwaitRound() {
    tree_->BeginRound();
    return RunUntil([this] { return tree_->round_is_complete(); });
  }

  std::vector<std::string> FailingNodes() const {
    std::vector<std::string> names;
    for (int i = 0; const NodeState& state : tree_->States()) {
      if (!state.failure.ok()) names.push_back(job_->facts.hosts(i));
      ++i;
    }
    return names;
  }

  size_t MostCallsOfAHost() const {
    size_t most = 0;
    for (const auto& [host, calls] : nodes_->calls_made_by) most = std::max(most, calls);
    return most;
  }

  // What a call to each node would give, worked out without any of the tree's code.
  std::vector<NodeAnswer> FlatAnswers(const v1::ProcessQuery* query) {
    std::vector<NodeAnswer> answers;
    for (const std::string& host : job_->facts.hosts()) {
      NodeAnswer& answer = answers.emplace_back(NodeAnswer{host, job_->Report(host, query)});
      const Health health = nodes_->health[host];
      if (health == Health::kStopped) answer.report = absl::UnavailableError("it is stopped");
      if (health == Health::kSilent) answer.report = absl::DeadlineExceededError("it is silent");
    }
    return answers;
  }

  // Heads are chosen from the start of each branch, so the first nodes get more than their share.
  void SpoilSomeNodes() {
    constexpr std::array kFaults = {Health::kStopped, Health::kSilent,  Health::kSlow,
                                    Health::kOld,     Health::kFreezes, Health::kCutOff};
    for (int i = 0; i < job_->facts.hosts_size(); ++i) {
      if (job_->Below(i < 3 ? 3 : 12) == 0)
        nodes_->health[job_->facts.hosts(i)] = kFaults[job_->Below(kFaults.size())];
    }
  }

  v1::ProcessQuery RandomQuery() {
    v1::ProcessQuery query;
    query.set_census(true);
    query.set_sort(static_cast<v1::ProcessSort>(job_->Below(6)));
    query.set_reverse(job_->Below(4) == 0);
    query.set_limit(job_->Below(4) * 10);
    const uint32_t form = job_->Below(4);
    query.set_tree(form == 0);
    if (form >= 2) query.set_fold_members(form == 2 ? 1 : kListedMembers);
    return query;
  }

  FakeClock clock_;
  std::optional<RandomJob> job_;
  std::optional<SimulatedNodes> nodes_;
  std::optional<NodeTree> tree_;
};

TEST_F(TreeTest, MergedAnswerEqualsTheFlatOne) {
  for (uint32_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Make(seed == 0 ? 1100 : kTreeWidth + 1 + seed * 4, seed);
    if (seed % 3 != 1) SpoilSomeNodes();
    const ProcessRequest request{.query = RandomQuery()};
    v1::NodeQuestion question = seed % 2 == 0 ? Once() : Watch();
    *(seed % 2 == 0 ? question.mutable_get_parts()->mutable_processes()
                    : question.mutable_watch_parts()->mutable_processes()) = request.query;
    Open(question);
    AwaitAll();
    ASSERT_LT(nodes_->calls_made_by["login"], 5);

    const std::vector<NodeAnswer> flat = FlatAnswers(&request.query);
    const JobQuestion job{.typed_id = "7", .scheduler_asked = true, .started = {job_->facts}};
    EXPECT_EQ(Describe(BuildSnapshot(job, tree_->answers(), {}, request, 0)),
              Describe(BuildSnapshot(job, flat, {}, request, 0)));
    const std::vector<v1::Run> runs = RunBuilder(tree_->answers()).BuildAll({job_->facts});
    const std::vector<v1::Run> flat_runs = RunBuilder(flat).BuildAll({job_->facts});
    ASSERT_EQ(runs.size(), flat_runs.size());
    for (size_t i = 0; i < runs.size(); ++i) {
      ExpectSame(runs[i], flat_runs[i]);
      ExpectSame(Assess(runs[i], {}, TraitsOf(job_->facts)),
                 Assess(flat_runs[i], {}, TraitsOf(job_->facts)));
    }
    // The comparison would prove little if the timelines had come whole.
    EXPECT_LT(std::ranges::count_if(runs.back().nodes(), &v1::RunNode::has_timeline),
              runs.back().nodes_size() / 4);
  }
}

TEST(TreeShapeTest, NoLevelIsWiderThanTheLimit) {
  for (const size_t all : {33, 64, 1000, 1024, 1025, 10'000, 32'768, 100'000}) {
    size_t levels = 1;
    for (size_t nodes = all; nodes > kTreeWidth; ++levels) {
      const size_t branches = CountBranches(nodes);
      EXPECT_LE(branches, kTreeWidth) << all;
      nodes = (nodes + branches - 1) / branches;
    }
    EXPECT_EQ(levels, CountLevels(all)) << all;
  }
  EXPECT_EQ(CountBranches(10'000), 22);
  EXPECT_EQ(CountLevels(10'000), 3);
}

TEST_F(TreeTest, SmallJobIsCalledDirectly) {
  Make(kTreeWidth);
  Open(Once());
  AwaitAll();
  EXPECT_THAT(nodes_->calls_made_by, testing::ElementsAre(testing::Pair("login", kTreeWidth)));
}

TEST_F(TreeTest, EachNodeIsAskedOnceInTheUsersNameAndNobodyMakesManyCalls) {
  Make(1100);
  v1::NodeQuestion question = Once();
  question.mutable_get_parts()->mutable_processes();
  Open(question);
  AwaitAll();
  EXPECT_EQ(nodes_->calls_made_by["login"], 1);
  EXPECT_LE(MostCallsOfAHost(), 11);
  EXPECT_THAT(nodes_->calls_of_nodes,
              testing::AllOf(testing::SizeIs(1100),
                             testing::Each(testing::Field(&FanOut::Call::on_behalf_of, 1000)),
                             testing::Each(testing::Field(&FanOut::Call::is_private, true))));
}

TEST_F(TreeTest, SilentHeadsOnEveryLevelLoseOnlyThemselvesWithinTheEpiloguesTime) {
  Make(1100);
  // A daemon that gathers for an epilogue asks c1, whose stand-in c26 asks c2.
  nodes_->health = {{"c1", Health::kSilent}, {"c2", Health::kSilent}};
  Open(Once(), {.user = 1000, .depth = 1, .deadline_uptime = clock_.Uptime() + 2.3});
  EXPECT_LE(AwaitAll(), 2.3);
  EXPECT_THAT(FailingNodes(), testing::ElementsAre("c1", "c2"));
  EXPECT_EQ(std::ranges::count_if(tree_->TakeAnswers(),
                                  [](const NodeAnswer& each) { return each.report.ok(); }),
            1098);
}

TEST_F(TreeTest, DeadRackLosesOnlyItself) {
  Make(100);
  std::vector<std::string> rack;
  for (int i = 10; i < 35; ++i)
    nodes_->health[rack.emplace_back(absl::StrCat("c", i))] = Health::kSilent;
  Open(Once());
  AwaitAll();
  EXPECT_EQ(FailingNodes(), rack);
}

TEST_F(TreeTest, NodesOfAnOlderVersionAreCalledDirectly) {
  Make(100);
  for (const std::string& host : job_->facts.hosts()) nodes_->health[host] = Health::kOld;
  Open(Once());
  AwaitAll();
  EXPECT_THAT(FailingNodes(), testing::IsEmpty());
  EXPECT_THAT(nodes_->calls_made_by, testing::ElementsAre(testing::Pair("login", 104)));
}

TEST_F(TreeTest, AfterARefusalTheCommandCallsTheNodesItself) {
  Make(100);
  nodes_->health["c0"] = Health::kRefuses;
  Open(Once());
  AwaitAll();
  EXPECT_THAT(FailingNodes(), testing::IsEmpty());
  EXPECT_THAT(nodes_->calls_made_by, testing::ElementsAre(testing::Pair("login", 101)));
}

TEST_F(TreeTest, AnswersThatAreTooLargeAreFetchedDirectly) {
  Make(40);
  Open(Once(), {.user = 1000, .depth = 1, .max_bytes = 100});
  AwaitAll();
  EXPECT_THAT(FailingNodes(), testing::IsEmpty());
  EXPECT_EQ(nodes_->calls_made_by["login"], CountBranches(40) + 40);
}

TEST_F(TreeTest, CallsBeyondTheAllowanceFailWithItsReason) {
  Make(4);
  NodeTree::Sources sources = nodes_->SourcesOf("login");
  sources.allowance = [left =
                           3](size_t /*calls*/) mutable -> absl::StatusOr<std::shared_ptr<void>> {
    if (left-- > 0) return nullptr;
    return absl::ResourceExhaustedError("too many");
  };
  tree_.emplace(std::move(sources), TreePlace());
  Open(Once());
  AwaitAll();
  EXPECT_THAT(FailingNodes(), testing::ElementsAre("c3"));
  EXPECT_EQ(tree_->answers()[3].report.status().message(), "too many");
  EXPECT_EQ(nodes_->calls_made_by["login"], 3);
}

TEST_F(TreeTest, HeadThatCannotCallOutLosesNothing) {
  Make(100);
  nodes_->health = {{"c0", Health::kCutOff}, {"c11", Health::kCutOff}};
  Open(Once());
  AwaitAll();
  EXPECT_THAT(FailingNodes(), testing::IsEmpty());
  EXPECT_EQ(nodes_->calls_made_by["login"], 2);
}

TEST_F(TreeTest, UpgradedFirstNodeLosesNoOldNodeToItsLimitOnCalls) {
  for (const v1::NodeQuestion& question : {Once(), Watch()}) {
    Make(400);
    for (const std::string& host : job_->facts.hosts()) nodes_->health[host] = Health::kOld;
    nodes_->health.erase("c0");
    nodes_->allowance_of["c0"] = [open = std::make_shared<int>()](
                                     size_t /*calls*/) -> absl::StatusOr<std::shared_ptr<void>> {
      if (open.use_count() > 300) return absl::ResourceExhaustedError("too many");
      return open;
    };
    Open(question);
    AwaitAll();
    EXPECT_THAT(FailingNodes(), testing::IsEmpty());
    // Calls with one reply take turns, whereas streams are left to the command.
    EXPECT_EQ(nodes_->calls_made_by["login"], question.has_watch_parts() ? 401 : 1);
  }
}

TEST_F(TreeTest, ViewReturnsToTheTreeWithoutAGap) {
  Make(40);
  nodes_->health["c0"] = Health::kRefuses;
  Open(Watch());
  AwaitAll();
  const auto is_pooled = [this] {
    EXPECT_TRUE(tree_->all_heard());
    return !FailingNodes().empty() || tree_->answers()[0].report->parts(0).has_timeline_digest();
  };
  EXPECT_FALSE(is_pooled());
  nodes_->health.clear();
  EXPECT_NEAR(RunUntil(is_pooled), 30, 1);
  // The command's call, the first node's calls to its branches, and one call to each node.
  RunUntil([this] { return nodes_->open_calls() == 1 + CountBranches(40) + 40; });
}

TEST_F(TreeTest, ViewGetsOneRoundForEachSampleAndOutlivesItsHeads) {
  Make(100);
  Open(Watch());
  AwaitAll();
  AwaitRound();
  EXPECT_NEAR(AwaitRound(), SimulatedNodes::kTickSeconds, 0.1);

  nodes_->health = {{"c0", Health::kSilent}, {"c1", Health::kStopped}};
  RunUntil([this] { return FailingNodes() == std::vector<std::string>{"c0", "c1"}; });
  AwaitRound();
  EXPECT_NEAR(AwaitRound(), SimulatedNodes::kTickSeconds, 0.1);
  EXPECT_EQ(nodes_->calls_made_by["login"], 2);

  nodes_->health.clear();
  RunUntil([this] { return FailingNodes().empty(); });
}

TEST_F(TreeTest, EagerViewHearsOfMostNodesBeforeASilentOneHasTimedOut) {
  Make(100);
  nodes_->health["c55"] = Health::kSilent;
  Open(Watch(), {}, /*eager=*/true);
  EXPECT_LT(AwaitRound(), 1);
  EXPECT_EQ(std::ranges::count(tree_->States(), true, &NodeState::is_heard), 99);
  AwaitAll();
  EXPECT_THAT(FailingNodes(), testing::ElementsAre("c55"));
}

TEST_F(TreeTest, NewQuestionKeepsTheOldAnswersAndClosingEndsEveryCall) {
  Make(100);
  Open(Watch());
  AwaitAll();
  Open(Watch());
  EXPECT_EQ(nodes_->calls_made_by["login"], 1);
  v1::NodeQuestion question = Watch();
  question.mutable_watch_parts()->mutable_processes();
  Open(question);
  EXPECT_TRUE(tree_->answers()[0].report.ok());
  AwaitRound();
  EXPECT_TRUE(tree_->answers()[0].report->parts().rbegin()->has_matching_processes());
  tree_->CloseAll();
  RunUntil([this] { return nodes_->open_calls() == 0; });
}

TEST(SplitByAttemptTest, EachLargeAttemptGetsTheNodesThatOnlyItsJobHas) {
  JobPlan plan;
  std::map<int, v1::JobSelector> selectors;
  const auto add = [&](const char* job_id, int first, int end) {
    v1::Facts& facts = plan.question.started.emplace_back();
    facts.set_job_id(job_id);
    for (int i = first; i < end; ++i) {
      facts.add_hosts(absl::StrCat("c", i));
      selectors[i].add_job_ids(job_id);
    }
  };
  add("7", 0, 100);
  add("7", 2, 102);  // It was requeued, and got two new nodes.
  add("8", 200, 250);
  add("9", 240, 260);
  for (const auto& [i, selector] : selectors) {
    plan.nodes.push_back({.name = absl::StrCat("c", i)});
    plan.selector_of_node.push_back(selector);
  }
  std::vector<std::string> lists;
  for (const JobPlan& each : SplitByAttempt(plan)) {
    std::vector<std::string> names(each.nodes.size());
    std::ranges::transform(each.nodes, names.begin(), &NodeAddress::name);
    lists.push_back(CompressHostList(names));
    EXPECT_EQ(each.selector_of_node.size(), each.nodes.size());
  }
  EXPECT_THAT(lists, testing::ElementsAre("c[100-101,240-259]", "c[0-99]", "c[200-239]"));
}

TEST(GatherRequestTest, MalformedOnesAreRefused) {
  const auto check = [](const char* text) {
    return CheckGatherRequest(FromText<v1::GatherRequest>(text)).code();
  };
  EXPECT_EQ(check("nodes: 'a' questions { get_parts {} }"), absl::StatusCode::kOk);
  for (const char* text : {"nodes: 'a'", "questions { get_parts {} }", "nodes: 'a' questions {}",
                           "nodes: ['a', 'a'] questions { get_parts {} }",
                           "nodes: 'a' questions { get_parts {} } questions { watch_parts {} }",
                           "nodes: 'a' questions { get_parts {} } question_of_node: 1",
                           "nodes: ['a', 'b'] questions { get_parts {} } question_of_node: 0"})
    EXPECT_EQ(check(text), absl::StatusCode::kInvalidArgument) << text;
}

}  // namespace
}  // namespace jobtop
