#include "views/stack_text.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/support/messages.h"
#include "views/stack_json.h"

namespace jobtop {
namespace {

StackReport DeadlockReport() {
  return {.entries = {{.job_id = "7", .stacks = FromText<v1::Stacks>(R"(
      groups { count: 1 main_threads: true command: 'solver' ranks { firsts: 17 lasts: 17 }
               nodes: 'n3' node_count: 1
               frames { function: 'read' module: 'libc.so.6' kind: CODE_KIND_SYSTEM }
               frames { module: 'libhdf5.so' } frames { module: 'libhdf5.so' }
               frames { function: 'read_restart' module: 'solver' file: 'io.f90' line: 88 } }
      groups { count: 255 main_threads: true command: 'solver'
               ranks { firsts: [0, 18] lasts: [16, 255] } nodes: ['n1', 'n2', 'n3'] node_count: 3
               frames { function: 'MPI_Allreduce' kind: CODE_KIND_MPI }
               frames { function: 'Halo::send' file: 'halo.h' line: 212 } }
      groups { count: 1 main_threads: true command: 'srun' launchers: true pid: 42
               nodes: 'n1' node_count: 1 problem: 'it took too long' })")}}};
}

std::string StackTextOf(const StackReport& report, const StackStyle& style) {
  return PlainText(StackReportLines(report, style));
}

TEST(StackTextTest, PipeGetsOneWholeLineForEachGroup) {
  EXPECT_EQ(StackTextOf(DeadlockReport(), {.all_threads_hint = "-H"}),
            "1 rank    (17)           n3      read < [libhdf5.so] < read_restart io.f90:88\n"
            "255 ranks (0-16,18-255)  n[1-3]  MPI_Allreduce < Halo::send "
            "halo.h:212\n\n"
            "1 more thread is hidden, such as launchers and helper threads; -H shows all.\n");
}

TEST(StackTextTest, TerminalGetsWrappedLines) {
  EXPECT_EQ(StackTextOf(DeadlockReport(), {.all_threads = true, .width = 76}),
            "1 rank    (17)            n3      read < [libhdf5.so]\n"
            "                                  < read_restart io.f90:88\n"
            "255 ranks (0-16,18-255)   n[1-3]  MPI_Allreduce < Halo::send halo.h:212\n"
            "1 process (srun, pid 42)  n1      no stack: it took too long\n");
}

TEST(StackTextTest, LongFormHasEveryCallWithItsModule) {
  EXPECT_THAT(StackTextOf(DeadlockReport(), {.is_long = true, .width = 20}),
              testing::StartsWith("1 rank    (17)           n3\n"
                                  "    read  [libc.so.6]\n"
                                  "    [libhdf5.so]\n"
                                  "    [libhdf5.so]\n"
                                  "    read_restart  io.f90:88  [solver]\n\n"));
}

TEST(StackTextTest, DeepStackWithHostileNamesFitsAnyTerminal) {
  StackReport report = DeadlockReport();
  v1::StackGroup& group = *report.entries[0].stacks.mutable_groups(1);
  group.set_blocked(3);
  for (uint32_t i = 0; i < 100; ++i) {
    group.add_frames()->set_function(absl::StrCat("\x1b[2J\xff", std::string(i * 7 % 90, 'x')));
    group.mutable_ranks()->add_firsts(1000 + 2 * i);
    group.mutable_ranks()->add_lasts(1000 + 2 * i);
  }
  for (size_t width = 40; width < 200; ++width) {
    const Lines lines = StackReportLines(report, {.width = width});
    EXPECT_LE(lines.size(), 8) << width;
    for (const Line& line : lines) EXPECT_LE(line.width(), width) << line.Text();
    EXPECT_THAT(PlainText(lines),
                testing::AllOf(testing::EndsWith(" < ...\n"), testing::HasSubstr("(3 in state D)"),
                               testing::Not(testing::HasSubstr("\x1b"))));
  }
}

TEST(StackTextTest, KeptStacksSayWhenAndWhy) {
  StackReport report = DeadlockReport();
  report.entries[0].stacks.set_reason(v1::STACK_REASON_HANG);
  report.entries[0].stacks.set_take_time(1'800'000'000);
  EXPECT_THAT(StackTextOf(report, {}),
              testing::ContainsRegex("^Job 7 at 2027-01-1.*stopped making progress:\n1 rank"));
  EXPECT_EQ(Json::parse(StackReportJson(report, false))["groups"][0]["reason"], "hang");
}

TEST(StackJsonTest, ListsRanksAndLeavesOutWhatIsUnknown) {
  const Json shown = Json::parse(StackReportJson(DeadlockReport(), /*all_threads=*/false));
  ASSERT_EQ(shown["groups"].size(), 2);
  EXPECT_EQ(shown["hidden_threads"], 1);
  const Json& odd = shown["groups"][0];
  EXPECT_EQ(odd["ranks"].dump(), "[17]");
  EXPECT_EQ(odd["frames"][1].dump(), R"({"module":"libhdf5.so"})");
  EXPECT_EQ(odd["frames"][3].dump(),
            R"({"function":"read_restart","module":"solver","file":"io.f90","line":88})");
  EXPECT_EQ(shown["groups"][1]["ranks"].size(), 255);
  const Json all = Json::parse(StackReportJson(DeadlockReport(), /*all_threads=*/true));
  EXPECT_EQ(all["groups"][2]["ranks"].dump(), "[]");
  EXPECT_EQ(all["groups"][2]["problem"], "it took too long");
}

}  // namespace
}  // namespace jobtop
