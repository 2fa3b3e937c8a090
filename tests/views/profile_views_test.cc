#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/model/profiled_run.h"
#include "tests/support/view_texts.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

v1::Run TwoUnevenRanks() {
  v1::Run run =
      WithRanks({.nodes = {{{1, 1, 1}}, {{1, 1, 1}}}, .cpus = 1, .memory_gib = 4}, {0.98, 0.1});
  run.mutable_usage()->set_maths_seconds(1440);
  AddTotal(v1::QUANTITY_WAITING, SampleRun::kStart, SampleRun::kStart + 7200,
           run.usage().mpi_seconds(), *run.mutable_timeline());
  return run;
}

JobReport ReportOn(const v1::Run& run) {
  return {.runs = {{.run = run, .assessment = Assess(run, {})}}};
}

TEST(ProfileViewsTest, SummaryHasTheSharesAndTheOddRanks) {
  EXPECT_THAT(
      SummaryText(ReportOn(TwoUnevenRanks()), {}),
      AllOf(HasSubstr("CPU       [########~~~~~~~] 100.0%"),
            HasSubstr("Profile   about 46% waiting in MPI, 44% in the program, 10% in maths lib"),
            HasSubstr("Ranks     busiest: rank 0 on n1 worked for 01:57:36, and spent 2% in MPI\n"
                      "          idlest: rank 1 on n2 worked for 00:12:00, and spent 90% in MPI")));
}

TEST(ProfileViewsTest, SummarySaysWhenMuchWasNotProfiled) {
  v1::Run run = TwoUnevenRanks();
  run.mutable_usage()->set_cpu_seconds(2 * run.usage().cpu_seconds());
  EXPECT_THAT(SummaryText(ReportOn(run), {}), HasSubstr("only 50% of the CPU time was profiled"));
}

TEST(ProfileViewsTest, PlainJobLooksAsItDoesWithoutAProfile) {
  const v1::Run plain = SampleRun{.nodes = {{{1, 1, 1}}}, .cpus = 1, .memory_gib = 4}.Build();
  v1::Run profiled = plain;
  ProfileAll(*profiled.mutable_usage());
  profiled.mutable_usage()->set_kernel_seconds(300);
  EXPECT_EQ(SummaryText(ReportOn(profiled), {.verbose = true}),
            SummaryText(ReportOn(plain), {.verbose = true}));
  EXPECT_THAT(SummaryJson(ReportOn(plain)),
              AllOf(Not(HasSubstr("mpi_seconds")), Not(HasSubstr("cpus_waiting"))));
  EXPECT_THAT(SummaryCsv(ReportOn(plain)), testing::EndsWith(",,,,\n"));
}

TEST(ProfileViewsTest, OtherFormatsHaveTheWaiting) {
  const JobReport report = ReportOn(TwoUnevenRanks());
  const nlohmann::json json = nlohmann::json::parse(SummaryJson(report));
  EXPECT_EQ(json["mpi_seconds"], 6624);
  EXPECT_EQ(json["nodes"][1]["mpi_seconds"], 6480);
  EXPECT_EQ(json["timeline"][3]["cpus_waiting"], 0.92);
  EXPECT_EQ(json["rank_work"][0]["busiest"], nlohmann::json::parse(R"(
      {"rank": 0, "node": "n1", "work_seconds": 7056, "mpi_seconds": 144})"));
  EXPECT_THAT(SummaryCsv(report), testing::EndsWith(",rank-imbalance,14400,6624,0,0,,\n"));
  EXPECT_THAT(SummaryHtml(report), AllOf(HasSubstr(R"("cpus_waiting":0.92)"),
                                         HasSubstr(R"("waiting":0.46,"share":1.0)")));
}

}  // namespace
}  // namespace jobtop
