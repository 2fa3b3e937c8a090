#include <gmock/gmock.h>

#include <algorithm>

#include "client/views/json.h"
#include "client/views/process_table.h"
#include "client/views/summary_text.h"
#include "client/views/table.h"
#include "tests/support/messages.h"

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

TEST(SummaryTextTest, UnknownIsNeverZero) {
  const JobReport report = ReportOf("facts { display_id: '7' state: JOB_STATE_RUNNING }");
  EXPECT_THAT(SummaryText(report, false), testing::HasSubstr("CPU time        unknown\n"));
  EXPECT_THAT(SummaryJson(report), testing::Not(testing::ContainsRegex("seconds|bytes|effici")));
}

TEST(SummaryTextTest, DoubtfulPeakIsARange) {
  const auto text = [](const std::string& upper) {
    return SummaryText(
        ReportOf("usage { memory_peak_bytes: 1073741824 memory_peak_upper_bytes: " + upper + "}"),
        false);
  };
  EXPECT_THAT(text("2147483648"), testing::HasSubstr("1.00 GiB to 2.00 GiB"));
  EXPECT_THAT(text("1083741824"), testing::HasSubstr("1.00 GiB\n"));
}

TEST(JsonTest, CommandThatUsedNoTimeSaysSo) {
  EXPECT_THAT(SummaryJson(ReportOf("commands { name: 'sh' count: 1 }")),
              testing::HasSubstr(R"("cpu_seconds": 0.0)"));
}

TEST(JsonTest, IsAsciiWhateverAJobIsCalled) {
  const std::string json = SummaryJson(ReportOf(R"(facts { name: '\377\033\302\233"' })"));
  EXPECT_THAT(json, testing::HasSubstr(R"("name": "\ufffd\u001b\u009b\"")"));
}

}  // namespace
}  // namespace jobtop
