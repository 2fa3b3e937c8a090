#include "model/run_builder.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "model/advice/assess.h"
#include "model/efficiency.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

class RunBuilderTest : public testing::Test {
 protected:
  v1::NodeReport& Node(const std::string& name) {
    for (NodeAnswer& answer : answers_) {
      if (answer.name == name) return *answer.report;
    }
    return *answers_.emplace_back(NodeAnswer{.name = name, .report = v1::NodeReport()}).report;
  }

  // Adds a closed part of job 9.
  v1::Part& AddPart(const std::string& node, v1::Role role, double start, double end,
                    const std::string& usage) {
    v1::Part& part = *Node(node).add_parts()->mutable_part();
    part = FromText<v1::Part>(absl::StrCat("job_id: '9' uid: 1000 closed: true start_time: ", start,
                                           " end_time: ", end, " usage {", usage, "}"));
    part.set_node(node);
    part.set_role(role);
    part.set_sequence(Node(node).parts_size());
    return part;
  }

  v1::Run Build(const std::string& facts) const {
    return RunBuilder(answers_).Build(FromText<v1::Facts>("job_id: '9' uid: 1000 " + facts));
  }

  const std::string two_nodes_ =
      "hosts: ['a', 'b'] host_cpus: [1, 1] allocation { cpus: 2 } start_time: 100 wall_seconds: 30";
  std::vector<NodeAnswer> answers_;
};

TEST_F(RunBuilderTest, PeaksAddOverNodesButNotOverTime) {
  AddPart("a", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30 memory_peak_bytes: 15");
  AddPart("b", v1::ROLE_VISITOR, 101, 110, "cpu_seconds: 10 memory_peak_bytes: 4");
  AddPart("b", v1::ROLE_VISITOR, 111, 130, "cpu_seconds: 20 memory_peak_bytes: 3");
  const v1::Run run = Build(two_nodes_);
  EXPECT_EQ(run.usage().cpu_seconds(), 60);
  EXPECT_EQ(run.usage().memory_peak_bytes(), 19);
  EXPECT_EQ(run.wall_seconds(), 30);
  EXPECT_EQ(CpuEfficiency(run), 1.0);
  EXPECT_FALSE(run.usage().has_read_bytes());
  EXPECT_EQ(RunBuilder(answers_).Infer().size(), 1);
}

TEST_F(RunBuilderTest, MemoryIsSetAgainstAllNodesAndTheFullestIsKnown) {
  AddPart("a", v1::ROLE_LEADER, 100, 130, "memory_peak_bytes: 1")
      .mutable_confinement()
      ->set_memory_bytes(16);
  AddPart("b", v1::ROLE_MEMBER, 100, 130, "memory_peak_bytes: 15")
      .mutable_confinement()
      ->set_memory_bytes(16);
  const v1::Run run = Build("hosts: ['a', 'b'] allocation { memory_bytes: 32 } start_time: 100");
  EXPECT_EQ(MemoryEfficiency(run), 0.5);
  ASSERT_EQ(FullestNode(run), &run.nodes(1));
  EXPECT_EQ(MemoryEfficiency(run.nodes(1)), 0.9375);
}

TEST_F(RunBuilderTest, UpperFigureIsDroppedIfANodeHasNone) {
  AddPart("a", v1::ROLE_LEADER, 100, 130, "memory_peak_bytes: 5 memory_peak_upper_bytes: 6");
  AddPart("b", v1::ROLE_MEMBER, 100, 130, "memory_peak_bytes: 50");
  EXPECT_FALSE(Build(two_nodes_).usage().has_memory_peak_upper_bytes());
}

TEST_F(RunBuilderTest, MissingNodeDoesNotHalveTheEfficiency) {
  AddPart("a", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30");
  answers_.push_back({.name = "b", .report = absl::UnavailableError("down")});
  const v1::Run run = Build(two_nodes_);
  EXPECT_THAT(MissingNodes(run), testing::ElementsAre("b"));
  EXPECT_EQ(CpuEfficiency(run), 1.0);
}

TEST_F(RunBuilderTest, NodeIsIdleOnlyIfItWasWatchedThroughout) {
  AddPart("a", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30");
  Node("b").mutable_node()->set_complete_since_time(50);
  EXPECT_EQ(Build(two_nodes_).nodes(1).status(), v1::NODE_STATUS_IDLE);
  EXPECT_EQ(CpuEfficiency(Build(two_nodes_)), 0.5);
  Node("b").mutable_node()->set_complete_since_time(120);
  EXPECT_EQ(Build(two_nodes_).nodes(1).status(), v1::NODE_STATUS_MISSING);
}

TEST_F(RunBuilderTest, RequeueIsAnotherAttempt) {
  AddPart("a", v1::ROLE_LEADER, 10, 100.5, "cpu_seconds: 60");
  AddPart("a", v1::ROLE_LEADER, 100.9, 130, "cpu_seconds: 30");
  const v1::Run run = Build("hosts: 'a' start_time: 100 restarts: 1");
  EXPECT_EQ(run.usage().cpu_seconds(), 30);
  const std::vector<v1::Run> earlier = RunBuilder(answers_).InferEarlier(run.facts());
  ASSERT_EQ(earlier.size(), 1);
  EXPECT_EQ(earlier[0].usage().cpu_seconds(), 60);
}

TEST_F(RunBuilderTest, RequeueOntoAnotherNodeIsNotOneJobEvenIfClocksDisagree) {
  AddPart("a", v1::ROLE_LEADER, 10, 105, "cpu_seconds: 60");
  AddPart("b", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30");
  const std::vector<v1::Run> runs = RunBuilder(answers_).Infer();
  ASSERT_EQ(runs.size(), 2);
  EXPECT_THAT(runs[0].facts().hosts(), testing::ElementsAre("a"));
  EXPECT_THAT(runs[1].facts().hosts(), testing::ElementsAre("b"));
}

TEST_F(RunBuilderTest, OwnersNeverMerge) {
  AddPart("a", v1::ROLE_VISITOR, 100, 110, "cpu_seconds: 60").set_uid(2000);
  AddPart("a", v1::ROLE_VISITOR, 111, 130, "cpu_seconds: 5");
  EXPECT_EQ(Build("hosts: 'a' start_time: 100").usage().cpu_seconds(), 5);
  EXPECT_EQ(RunBuilder(answers_).Infer().size(), 2);
}

TEST_F(RunBuilderTest, NodeThatNeverLearntTheOwnerJoinsItsJob) {
  AddPart("b", v1::ROLE_MEMBER, 99.9, 130, "cpu_seconds: 0").clear_uid();
  AddPart("a", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30");
  const std::vector<v1::Run> runs = RunBuilder(answers_).Infer();
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].facts().uid(), 1000);
}

TEST_F(RunBuilderTest, TimeSuspendedIsTheSchedulersToKnow) {
  AddPart("a", v1::ROLE_LEADER, 100.2, 200.7, "cpu_seconds: 30");
  EXPECT_EQ(Build("hosts: 'a' start_time: 100 wall_seconds: 30").wall_seconds(), 30);
  EXPECT_NEAR(Build("hosts: 'a' start_time: 100 wall_seconds: 101").wall_seconds(), 100.5, 1e-9);
}

TEST_F(RunBuilderTest, CpusetThatIsTheWholeNodeIsNotTheAllocation) {
  AddPart("a", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30").mutable_confinement()->set_cpus(64);
  AddPart("b", v1::ROLE_MEMBER, 100, 130, "cpu_seconds: 30").mutable_confinement()->set_cpus(64);
  const v1::Run run = Build("hosts: ['a', 'b'] allocation { cpus: 4 } start_time: 100");
  EXPECT_FALSE(run.nodes(0).allocation().has_cpus());
  EXPECT_EQ(CpuEfficiency(run), 0.5);
}

TEST_F(RunBuilderTest, CpusAreCoresWhereTheSchedulerCountsThose) {
  v1::Part& part = AddPart("a", v1::ROLE_LEADER, 100, 200, "cpu_seconds: 196 memory_peak_bytes: 1");
  *part.mutable_node_size() = FromText<v1::Resources>("cpus: 64 cores: 32");
  const auto score = [&](const std::string& cpuset, const std::string& limits) {
    *part.mutable_confinement() = FromText<v1::Resources>(cpuset);
    const v1::Run run = Build(
        "hosts: 'a' host_cpus: 4 allocation { cpus: 4 } start_time: 100 end_time: 200 "
        "state: JOB_STATE_COMPLETED " +
        limits);
    EXPECT_EQ(CpuEfficiency(run), 0.49);
    return Assess(run, {}).score();
  };
  EXPECT_EQ(score("cpus: 8 cores: 4", ""), 49);
  EXPECT_EQ(score("cpus: 64 cores: 32", "limits { node_cpus: 32 }"), 49);
  EXPECT_EQ(score("cpus: 4 cores: 2", ""), 98);
  EXPECT_EQ(score("cpus: 64 cores: 32", "limits { node_cpus: 64 }"), 98);
}

TEST_F(RunBuilderTest, EnvironmentAndExitRecordStandInForTheScheduler) {
  v1::Part& part = AddPart("a", v1::ROLE_LEADER, 100, 130, "cpu_seconds: 30");
  *part.mutable_claims() =
      FromText<v1::Claims>("queue: 'short' node_count: 1 allocation { cpus: 2 }");
  part.mutable_confinement()->set_cpus(64);
  part.mutable_node_size()->set_cpus(64);
  part.mutable_script_exit()->set_wait_status(3 << 8);
  const v1::Facts facts = RunBuilder(answers_).Infer().at(0).facts();
  EXPECT_EQ(std::tuple(facts.queue(), facts.allocation().cpus(), facts.state(), facts.exit_code()),
            std::tuple("short", 2, v1::JOB_STATE_FAILED, 3));
  // The owner can forge the environment, but neither the cpuset nor the scheduler's facts.
  part.mutable_confinement()->set_cpus(32);
  EXPECT_EQ(RunBuilder(answers_).Infer().at(0).facts().allocation().cpus(), 32);
  part.mutable_claims()->set_account("theirs");
  EXPECT_EQ(Build(two_nodes_).facts().account(), "");
}

TEST_F(RunBuilderTest, OneDaemonUnderTwoNamesCountsOnce) {
  AddPart("a", v1::ROLE_VISITOR, 100, 130, "cpu_seconds: 30");
  AddPart("a.fast", v1::ROLE_VISITOR, 100, 130, "cpu_seconds: 30").set_node("a");
  EXPECT_EQ(RunBuilder(answers_).Infer().at(0).usage().cpu_seconds(), 30);
}

}  // namespace
}  // namespace jobtop
