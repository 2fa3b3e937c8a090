#include <gmock/gmock.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "model/advice/assess.h"
#include "tests/model/sample_run.h"
#include "tests/support/messages.h"
#include "tests/support/view_texts.h"
#include "views/job_table.h"
#include "views/json.h"
#include "views/json_values.h"
#include "views/process_table.h"
#include "views/summary_text.h"
#include "views/table.h"

namespace jobtop {
namespace {

JobReport ReportOf(const std::string& run) { return {.runs = {{.run = FromText<v1::Run>(run)}}}; }

TEST(TableTest, AlignsWideCharactersAndDropsEmptyOptionalColumns) {
  Table table({{.title = "A"},
               {.title = "NONE", .optional = true},
               {.title = "N", .align = Table::Align::kRight},
               {.title = "LAST"}});
  table.AddRow({"計算", "", "100", "a long command"});
  table.AddRow({"x", "", "", "\n"});
  EXPECT_EQ(table.Render(20),
            "A       N  LAST\n"
            "計算  100  a long c+\n"
            "x       -  \\n\n");
}

TEST(JobTableTest, PeakOfAJobThatLacksANodeIsALowerBound) {
  const auto table_with = [](const std::string& status) {
    const JobReport report = ReportOf(
        "usage { memory_peak_bytes: 1048576 } nodes { name: 'n2' status: " + status + " }");
    return CollectText(
        [&](const TextSink& out) { WriteJobTable(ReaderOf(report.runs), 200, out); });
  };
  EXPECT_THAT(table_with("NODE_STATUS_MISSING"), testing::HasSubstr(" >1.0M "));
  EXPECT_THAT(table_with("NODE_STATUS_IDLE"), testing::HasSubstr(" 1.0M "));
}

TEST(JobTableTest, PeakOfAJobThatLacksSomeOfItsTimeIsALowerBound) {
  const auto table_with = [](const std::string& gap) {
    const JobReport report =
        ReportOf("usage { memory_peak_bytes: 1048576 } provenance { gaps: " + gap + " }");
    return CollectText(
        [&](const TextSink& out) { WriteJobTable(ReaderOf(report.runs), 200, out); });
  };
  EXPECT_THAT(table_with("GAP_INTERRUPTED"), testing::HasSubstr(" >1.0M "));
  EXPECT_THAT(table_with("GAP_EXITS_LOST"), testing::HasSubstr(" 1.0M "));
}

TEST(SummaryTextTest, UnknownIsNeverZero) {
  const JobReport report = ReportOf("facts { display_id: '7' state: JOB_STATE_RUNNING }");
  EXPECT_THAT(SummaryText(report, {}), testing::HasSubstr("CPU       unknown\n"));
  EXPECT_THAT(SummaryJson(report), testing::Not(testing::ContainsRegex("seconds|bytes|effici")));
}

TEST(SummaryTextTest, TimeoutJustUnderAMinuteGetsTheWholeSummary) {
  v1::Run run;
  run.set_wall_seconds(59.9);
  EXPECT_TRUE(GetsBriefSummary(run, 60));
  run.mutable_facts()->set_state(v1::JOB_STATE_TIMEOUT);
  EXPECT_FALSE(GetsBriefSummary(run, 60));
}

TEST(SummaryTextTest, RunWhoseCommandIsUnknownStillHasASubject) {
  v1::Run run;
  run.mutable_facts()->set_scheduler("run");
  EXPECT_THAT(SummaryHeading(run), testing::StartsWith("The command: "));
}

TEST(SummaryTextTest, StepBetweenTwoSamplesHasNoTime) {
  const JobReport report = ReportOf("steps { name: '3' start_time: 100 end_time: 100 }");
  EXPECT_THAT(SummaryText(report, {.verbose = true}), testing::ContainsRegex("\n3 [^\n]* -\n"));
}

TEST(SummaryTextTest, UnnamedTimeIsShownIfItIsMuch) {
  const auto text = [](const std::string& unnamed) {
    return SummaryText(
        ReportOf("usage { cpu_seconds: 100 } commands { name: 'sh' cpu_seconds: 19 } "
                 "commands { cpu_seconds: " +
                 unnamed + "}"),
        {});
  };
  EXPECT_THAT(text("81"), testing::HasSubstr("sh 19%, (other) 81%\n"));
  EXPECT_THAT(text("5"), testing::HasSubstr("sh 19%\n"));
}

TEST(SummaryTextTest, DoubtfulPeakIsARange) {
  const auto text = [](const std::string& upper) {
    return SummaryText(
        ReportOf("usage { memory_peak_bytes: 1073741824 memory_peak_upper_bytes: " + upper + "}"),
        {});
  };
  EXPECT_THAT(text("2147483648"), testing::HasSubstr("1.00 GiB to 2.00 GiB"));
  EXPECT_THAT(text("1083741824"), testing::HasSubstr("1.00 GiB\n"));
}

TEST(SummaryTextTest, FitsAScreenWithTheThreeBiggestSavings) {
  SampleRun sample{
      .nodes = {4, {{1, 0, 0}}}, .cpus = 16, .memory_gib = 100, .limit_seconds = 86400};
  sample.nodes[0] = {{1, 1, 2}};
  const JobReport report{
      .runs = {{.run = sample.Build(), .assessment = Assess(sample.Build(), {})}}};
  const std::vector<std::string> lines = absl::StrSplit(SummaryText(report, {}), '\n');
  EXPECT_LE(lines.size(), 25);
  EXPECT_THAT(lines, testing::Each(testing::SizeIs(testing::Le(80))));
  EXPECT_THAT(lines, testing::Contains("'jobtop summary --verbose' shows 1 more suggestion."));
  EXPECT_THAT(SummaryText(report, {.verbose = true}), testing::ContainsRegex("\n4\\. .*\nNODE "));
}

TEST(SeffTest, GivesThePublishedEfficiencies) {
  const auto seff = [](uint32_t cpus, double cpu_seconds, double wall) {
    return SummarySeff({.runs = {{.run = SampleRun{.nodes = {{{1, cpu_seconds / wall, 1}}},
                                                   .cpus = cpus,
                                                   .memory_gib = 4,
                                                   .wall_seconds = wall}
                                             .Build()}}});
  };
  EXPECT_THAT(seff(64, 3803, 247),
              testing::EndsWith("Nodes: 1\nCores per node: 64\nCPU Utilized: 01:03:23\n"
                                "CPU Efficiency: 24.06% of 04:23:28 core-walltime\nJob Wall-clock "
                                "time: 00:04:07\nMemory Utilized: 1.00 GB\n"
                                "Memory Efficiency: 25.00% of 4.00 GB (4.00 GB/node)\n"));
  EXPECT_THAT(seff(4, 4, 4), testing::HasSubstr("CPU Efficiency: 25.00% of 00:00:16"));
}

TEST(FormatsTest, NamesStayText) {
  const JobReport report = ReportOf(R"(facts { display_id: '7' name: '=<b>"x",\nState: OK' })");
  EXPECT_THAT(SummaryCsv(report), testing::HasSubstr(R"(7,"'=<b>""x"",\nState: OK",)"));
  EXPECT_THAT(SummaryHtml(report), testing::HasSubstr("=&lt;b&gt;&quot;x&quot;,\\nState"));
}

TEST(JsonTest, CommandThatUsedNoTimeSaysSo) {
  EXPECT_THAT(SummaryJson(ReportOf("commands { name: 'sh' count: 1 }")),
              testing::HasSubstr(R"("cpu_seconds": 0.0)"));
}

TEST(JsonTest, ListsThatAreWrittenInPiecesLookLikeAnyOther) {
  const Json whole =
      Json::parse(R"({"a": {"b": [1, "x\ny"]}, "c": [{"d": [2]}, 3], "e": [], "f": 4})");
  Json frame = whole;
  frame["c"] = frame["e"] = nullptr;
  const auto element = [&whole](size_t index) { return whole["c"][index]; };
  EXPECT_EQ(CollectText([&](const TextSink& out) {
              WriteJson(frame, {{"c", 2, element}, {"e"}}, out);
            }),
            Dump(whole));
}

TEST(JsonTest, IsAsciiWhateverAJobIsCalled) {
  const std::string json = SummaryJson(ReportOf(R"(facts { name: '\377\033\302\233"' })"));
  EXPECT_THAT(json, testing::HasSubstr(R"("name": "\ufffd\u001b\u009b\"")"));
}

}  // namespace
}  // namespace jobtop
