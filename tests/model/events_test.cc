#include "model/events.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "model/report/event_text.h"
#include "model/run_builder.h"
#include "model/waste.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// A job that has run from 1000 to 5000 on n1 and n2. Each text adds to that node's part, and an
// empty one means that the job has none there.
v1::Run RunOnTwoNodes(const std::string& on_n1, const std::string& on_n2,
                      v1::JobState state = v1::JOB_STATE_RUNNING) {
  std::vector<NodeAnswer> answers;
  for (const auto& [name, more] : {std::pair("n1", on_n1), std::pair("n2", on_n2)}) {
    auto report = FromText<v1::NodeReport>(absl::StrCat("node { name: '", name, "' }"));
    if (!more.empty()) {
      v1::Part& part = *report.add_parts()->mutable_part() = FromText<v1::Part>(absl::StrCat(
          "node: '", name, "' role: ", answers.empty() ? "ROLE_LEADER" : "ROLE_MEMBER",
          " scheduler: 'slurm' job_id: '7' start_time: 1000 end_time: 5000 progress {} "
          "usage { cpu_seconds: 100 } activity { cpu_percent: 0 }"));
      part.MergeFrom(FromText<v1::Part>(more));
    }
    answers.push_back({.name = name, .report = report});
  }
  auto facts = FromText<v1::Facts>(
      "scheduler: 'slurm' job_id: '7' start_time: 1000 wall_seconds: 4000 "
      "hosts: ['n1', 'n2'] script_host: 'n1' allocation { cpus: 8 } host_cpus: [4, 4]");
  facts.set_state(state);
  return RunBuilder(answers).Build(facts);
}

std::string StalledSinceText(int time) {
  return absl::StrCat("progress { spins_in_stall: true stalled_since_time: ", time,
                      " } activity { cpu_percent: 400 } events { kind: EVENT_KIND_STALLED "
                      "lasts: true end_time: 5000 start_time: ",
                      time, " noticed_time: ", time + 900, " }");
}

TEST(EventsTest, KillThatOnlyTheSchedulerSawIsAnEvent) {
  const std::string full = "closed: true usage { memory_peak_bytes: 99 }";
  EXPECT_THAT(RunOnTwoNodes("closed: true", full, v1::JOB_STATE_FAILED).events(),
              testing::IsEmpty());
  const v1::Run run = RunOnTwoNodes("closed: true", full, v1::JOB_STATE_OUT_OF_MEMORY);
  ASSERT_EQ(run.events_size(), 1);
  EXPECT_EQ(run.events(0).kind(), v1::EVENT_KIND_OOM_KILL);
  EXPECT_THAT(run.events(0).nodes(), testing::ElementsAre("n2"));
  EXPECT_TRUE(MayHideKill(FromText<v1::Part>(full + " confinement { memory_bytes: 100 }")));
  EXPECT_FALSE(MayHideKill(FromText<v1::Part>(full + " confinement { memory_bytes: 200 }")));
}

TEST(EventsTest, JobHasStalledOnlySinceItsLastNodeDid) {
  EXPECT_THAT(RunOnTwoNodes(StalledSinceText(2000), "sequence: 1").events(), testing::IsEmpty());
  const v1::Run run = RunOnTwoNodes(StalledSinceText(2000), StalledSinceText(3000));
  ASSERT_EQ(run.events_size(), 1);
  EXPECT_EQ(run.events(0).start_time(), 3000);
  EXPECT_THAT(EventText(run.events(0), run),
              testing::HasSubstr("(33 min), the job has made no progress"));
  EXPECT_EQ(HoldingOf(run).idle_cores, 8);
}

TEST(EventsTest, NodeThatTheJobNeverCameToIsIdleOnceTheLeaderSaysSo) {
  EXPECT_THAT(RunOnTwoNodes("sequence: 1", "").events(), testing::IsEmpty());
  const v1::Run run = RunOnTwoNodes("idle_after_seconds: 1800 activity { cpu_percent: 300 }", "");
  ASSERT_EQ(run.events_size(), 1);
  EXPECT_THAT(EventText(run.events(0), run), testing::HasSubstr("left 1 of its 2 nodes idle (n2)"));
  EXPECT_EQ(HoldingOf(run).idle_cores, 5);
}

TEST(EventsTest, EventWithinOneMinuteHasOneTime) {
  const auto when = [](int end_time) {
    const v1::Run run = RunOnTwoNodes(
        absl::StrCat("events { kind: EVENT_KIND_IDLE_NODES count: 1 start_time: 1200 end_time: ",
                     end_time, " noticed_time: 1210 }"),
        "sequence: 1");
    return EventText(run.events().at(0), run);
  };
  EXPECT_THAT(when(1240), testing::ContainsRegex("^At [0-9:]+ \\(40 s\\), "));
  EXPECT_THAT(when(1320), testing::ContainsRegex("^From [0-9:]+ to [0-9:]+ \\(2 min\\), "));
}

TEST(EventsTest, KillsOnSeveralNodesAreOneEvent) {
  const auto killed = [](int time, int count) {
    return absl::StrCat("events { kind: EVENT_KIND_OOM_KILL noticed_time: 1 start_time: ", time,
                        " count: ", count, " }");
  };
  const v1::Run run = RunOnTwoNodes(killed(4000, 2), killed(3000, 1));
  ASSERT_EQ(run.events_size(), 1);
  EXPECT_EQ(run.events(0).start_time(), 3000);
  EXPECT_EQ(run.events(0).count(), 3);
}

TEST(EventsTest, OnlyWaitingBeyondAFifthCountsAsIdle) {
  const auto waiting = [](int percent) {
    return absl::StrCat("activity { cpu_percent: 400 mpi_percent: ", 4 * percent, " }");
  };
  EXPECT_NEAR(HoldingOf(RunOnTwoNodes(waiting(20), waiting(70))).idle_cores.value_or(0), 2, 1e-9);
}

}  // namespace
}  // namespace jobtop
