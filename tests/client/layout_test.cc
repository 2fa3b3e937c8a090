#include "client/screen/layout.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "client/screen/gauges.h"
#include "common/posix.h"
#include "common/text.h"
#include "model/report/live_warnings.h"
#include "tests/client/pretend_job.h"

namespace jobtop {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

void ExpectGolden(const std::string& name, const Screen& screen) {
  const std::string path = absl::StrCat(JOBTOP_FRAMES, "/", name, ".txt");
  if (!Environment("JOBTOP_WRITE_FRAMES").empty()) std::ofstream(path) << PlainText(screen.lines);
  std::stringstream golden;
  golden << std::ifstream(path).rdbuf();
  EXPECT_EQ(PlainText(screen.lines), golden.str()) << name;
}

void MakeIdle(PretendJob::Node& node) {
  for (v1::Process& process : node.processes) {
    process.set_cpu_percent(0);
    process.set_state("S");
  }
}

PretendJob FourNodes() {
  PretendJob job(4, 8);
  job.nodes[2].processes[3].MergeFrom(
      FromText<v1::Process>("cpu_percent: 4 state: 'D' wait_channel: 'osc_io_wait'"));
  job.nodes[2].census =
      FromText<v1::ProcessCensus>("blocked: 1 stuck: 1 stuck_wait_channel: 'osc_io_wait'");
  job.nodes[3].memory_bytes = 15 * kGiB;
  return job;
}

std::string TextOf(const PretendJob& job, size_t width = 120) {
  return PlainText(job.Show(width, 40).lines);
}

TEST(LayoutTest, OneNode) {
  PretendJob job(1, 4);
  ExpectGolden("1-node-80x24", job.Show(80, 24));
  job.Type("tH");
  ExpectGolden("1-node-tree-threads-120x24", job.Show(120, 24));
}

TEST(LayoutTest, StacksAreTakenWhenTheirPageOpensAndOnSpace) {
  PretendJob job(1, 4);
  StackPage& page = job.state.stacks;
  job.Type("s");
  EXPECT_TRUE(page.is_wanted);
  EXPECT_THAT(TextOf(job), HasSubstr("taking them now"));
  const auto stacks = FromText<v1::Stacks>(
      "groups { count: 1 main_threads: true frames { function: 'solve' module: 'wrf.exe' } } "
      "groups { count: 1 launchers: true frames { function: 'poll' } }");
  page = {.report = std::make_shared<StackReport>(
              StackReport{.entries = {{.stacks = stacks}}, .warnings = {"no stacks from n9"}})};
  EXPECT_THAT(TextOf(job), testing::AllOf(HasSubstr("solve"), HasSubstr("! no stacks from n9"),
                                          Not(HasSubstr("poll")), Not(HasSubstr("[wrf.exe]"))));
  job.Type("Hc");
  EXPECT_FALSE(page.is_wanted);
  job.Type(" ");
  EXPECT_TRUE(page.is_wanted);
  EXPECT_THAT(TextOf(job), testing::AllOf(HasSubstr("poll"), HasSubstr("solve  [wrf.exe]")));
  job.Type("s");
  EXPECT_FALSE(page.is_wanted);
  EXPECT_THAT(TextOf(job), HasSubstr("COMMAND"));
}

TEST(LayoutTest, FourNodes) {
  const PretendJob job = FourNodes();
  ExpectGolden("4-nodes-80x24", job.Show(80, 24));
  ExpectGolden("4-nodes-300x20", job.Show(300, 20));
}

TEST(LayoutTest, AThousandNodes) {
  PretendJob job(1024, 10);
  for (size_t n = 640; n < 672; ++n) MakeIdle(job.nodes[n]);
  job.nodes[100].memory_bytes = 15 * kGiB;
  job.nodes[300].census.set_busy_threads(80);
  job.silences["n0900"] = {.age_seconds = 42, .problem = "it does not answer"};
  const LiveSnapshot snapshot = job.SnapshotFor(ProcessRequestOf(job.state, 50));
  ExpectGolden("1024-nodes-80x24", Layout(snapshot, job.state, 80, 24));
  ExpectGolden("1024-nodes-200x50", Layout(snapshot, job.state, 200, 50));
}

TEST(LayoutTest, StragglerAndExitedRankShowAmongTenThousand) {
  PretendJob job(100, 100);
  job.nodes[71].processes[5].set_cpu_percent(12);
  job.nodes[33].processes.pop_back();
  const std::string text = TextOf(job);
  EXPECT_THAT(text, HasSubstr("rank 3399 of 10000 has exited"));
  EXPECT_THAT(text, ContainsRegex("9999/10000 +R +99.0 +12.0 +100.0"));
  EXPECT_THAT(text, ContainsRegex("n0072 +0 +7105 +105 R +12.0 .*straggler"));
}

TEST(LayoutTest, WorkOutsideTheJobHidesExitedRanksOnlyWhereItCanBeThem) {
  const auto warns = [](const std::string& group, size_t ranks_on_n2) {
    PretendJob job(2, 4);
    job.nodes[1].processes.resize(ranks_on_n2);
    LiveSnapshot snapshot = job.SnapshotFor(ProcessRequestOf(job.state, 24));
    for (auto& [node, census] : snapshot.censuses) {
      for (v1::LiveRanks& ranks : *census.mutable_ranks()) ranks.set_group(group);
    }
    snapshot.live_ranks.at(0).set_group(group);
    snapshot.report.runs[0].run.mutable_nodes(1)->mutable_untracked()->set_cpu_percent(100);
    return std::ranges::count(FindWarnings(snapshot, {}), "exited-ranks", &LiveWarning::id) > 0;
  };
  EXPECT_FALSE(warns("mpi", 0));
  EXPECT_TRUE(warns("mpi", 3));
  EXPECT_TRUE(warns("0", 0));
}

TEST(LayoutTest, CpusOfUnlistedNodesDoNotCountAsIdle) {
  const PretendJob job(2, 4);
  LiveSnapshot snapshot = job.SnapshotFor(ProcessRequestOf(job.state, 24));
  v1::Facts& facts = *snapshot.report.runs[0].run.mutable_facts();
  facts.set_hosts_incomplete(true);
  facts.mutable_allocation()->set_cpus(16);
  EXPECT_THAT(PlainText(Layout(snapshot, job.state, 120, 24).lines), HasSubstr("7.9 of 8 busy"));
}

TEST(LayoutTest, RanksOfUnlistedNodesHaveNotExited) {
  PretendJob job(2, 4);
  job.nodes[1].processes.clear();
  LiveSnapshot snapshot = job.SnapshotFor(ProcessRequestOf(job.state, 24));
  for (const bool lacks_nodes : {false, true}) {
    snapshot.report.runs[0].run.mutable_facts()->set_hosts_incomplete(lacks_nodes);
    EXPECT_NE(std::ranges::count(FindWarnings(snapshot, {}), "exited-ranks", &LiveWarning::id) > 0,
              lacks_nodes);
    EXPECT_NE(
        PlainText(Layout(snapshot, job.state, 120, 24).lines).find(" 4/8 ") != std::string::npos,
        lacks_nodes);
  }
}

TEST(LayoutTest, SilentNodesAreListedByNumber) {
  LiveSnapshot snapshot;
  for (const char* node : {"n1", "n17", "n2"}) snapshot.silences[node].problem = "it is down";
  EXPECT_EQ(FindWarnings(snapshot, {}).at(0).text, "no answer from n[1-2,17]");
}

TEST(LayoutTest, FitsEverySizeWhateverProcessesAreCalled) {
  PretendJob job = FourNodes();
  job.nodes[0].processes.back().set_command("計算計算計算計算計算計算\x1b[H\r\n\xff");
  for (const char* keys : {"", "H", "n", "w", "?", "?/a"}) {
    job.Type(keys);
    const LiveSnapshot snapshot = job.SnapshotFor(ProcessRequestOf(job.state, 24));
    for (const size_t width : {1, 7, 20, 41, 79, 80, 133}) {
      for (const size_t height : {1, 2, 5, 9, 24}) {
        const Lines lines = Layout(snapshot, job.state, width, height).lines;
        ASSERT_EQ(lines.size(), height);
        for (const Line& line : lines) {
          ASSERT_LE(DisplayWidth(line.Text()), width) << line.Text();
          ASSERT_EQ(line.Text(), EscapeForTerminal(line.Text()));
          ASSERT_EQ(InAscii(line.Text()).size(), line.width());
        }
      }
    }
  }
}

TEST(LayoutTest, WarnsOfWhatHoldsAJobBack) {
  PretendJob job(2, 4);
  EXPECT_THAT(TextOf(job), HasSubstr("No warnings"));
  for (PretendJob::Node& node : job.nodes) node.io_end = PretendJob::kStart + 1500;
  // The last write ended at 08:23:30, in a bucket of the timeline that ends after 08:24.
  EXPECT_THAT(TextOf(job), HasSubstr("possibly stalled since 08:24"));
}

// Open MPI starts the first node's ranks in the script's own step, and the others with srun.
TEST(LayoutTest, RanksInSeveralStepsAreNotShownAsInOne) {
  PretendJob job(2, 1);
  EXPECT_THAT(TextOf(job), ContainsRegex("n\\[1-2\\] +0 +×2"));
  job.nodes[0].processes[0].set_step("batch");
  EXPECT_THAT(TextOf(job), ContainsRegex("n\\[1-2\\] +various +×2"));
}

TEST(LayoutTest, WarnsOfSwappingAndThrottling) {
  PretendJob job(2, 4);
  job.nodes[0].more_activity.set_swap_bytes(kGiB);
  job.nodes[1].more_activity.set_cpu_throttled_percent(25);
  EXPECT_THAT(TextOf(job), HasSubstr("! 1.00 GiB swapped out on n1  ! CPU throttled on n2"));
}

TEST(KeysTest, EnterOpensAFoldAndThenThreadsAndEscapeGoesBack) {
  PretendJob job = FourNodes();
  job.Press({Key::Name::kEnter});
  EXPECT_EQ(job.Show(80, 24).row_count, 32);
  job.Press({Key::Name::kEnd});
  job.Press({Key::Name::kEnter});
  EXPECT_THAT(TextOf(job),
              ContainsRegex("Threads of solver \\(103 on n3\\).* 0-7 +ep_poll +└· progress"));
  EXPECT_EQ(job.Press({Key::Name::kEscape}), KeyAction::kNone);
  EXPECT_EQ(job.Show(80, 24).page.cursor, 31);
  job.Press({Key::Name::kEscape});
  EXPECT_EQ(job.Press({Key::Name::kEscape}), KeyAction::kLeave);
}

TEST(KeysTest, FilterTakesLettersThatAreKeysAndHoldsBeforeNodesAnswer) {
  PretendJob job = FourNodes();
  const LiveSnapshot before = job.SnapshotFor(ProcessRequestOf(job.state, 24));
  job.Type("/job");
  EXPECT_EQ(job.Press({.text = "q"}), KeyAction::kNone);
  job.Press({.text = "計"});
  job.Press({Key::Name::kBackspace});
  job.Press({Key::Name::kBackspace});
  EXPECT_EQ(job.state.query.filter(), "job");
  EXPECT_THAT(PlainText(Layout(before, job.state, 120, 24).lines),
              testing::AllOf(HasSubstr("job.sh"), Not(HasSubstr("solver"))));
}

TEST(KeysTest, RightShowsTheColumnsThatDidNotFitAndThenStops) {
  PretendJob job = FourNodes();
  EXPECT_THAT(TextOf(job, 80), Not(HasSubstr("WRITE")));
  for (int i = 0; i < 20; ++i) job.Press({Key::Name::kRight});
  EXPECT_THAT(TextOf(job, 80), testing::AllOf(HasSubstr("WRITE"), HasSubstr("--steps 5000")));
}

TEST(ProcessRequestTest, AsksForLittleMoreThanTheRowsThatShow) {
  PretendJob job(1, 200);
  job.Type("f");
  EXPECT_EQ(job.SnapshotFor(ProcessRequestOf(job.state, 24)).report.processes.size(), 32);
  for (int i = 0; i < 20; ++i) job.Press({Key::Name::kPageDown});
  EXPECT_EQ(job.Show(80, 24).page.cursor, 200);
}

}  // namespace
}  // namespace jobtop
