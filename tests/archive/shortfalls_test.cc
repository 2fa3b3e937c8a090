#include "tests/archive/archive_fixture.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename Response>
std::vector<std::string> ShortfallsOf(const Response& response) {
  std::vector<std::string> found;
  for (const v1::Shortfall& each : response.shortfalls())
    found.push_back(absl::StrCat(each.id(), " ", each.count()));
  return found;
}

TEST_P(ArchiveTest, ADamagedRecordIsSkippedCountedAndLogged) {
  for (const int job : {1, 2, 3}) Push(WithPeriod(WithFacts(PushOf(job), {"n1", "n2"})));
  for (const int job : {1, 2, 3}) Push(WithPeriod(PushOf(job, "n2")));
  EXPECT_THAT(ShortfallsOf(Usage()), ElementsAre());
  Sql("UPDATE parts SET record = substr(record, 1, 20) WHERE job_id = ?1 AND node = ?2",
      {absl::string_view("2"), absl::string_view("n2")});

  const v1::ListRunsResponse page = *List();
  ASSERT_EQ(page.runs_size(), 3);
  EXPECT_EQ(page.runs(1).nodes(1).status(), v1::NODE_STATUS_MISSING);
  EXPECT_EQ(page.runs(2).usage().cpu_seconds(), 100);
  EXPECT_THAT(ShortfallsOf(page), ElementsAre("damaged 1"));
  EXPECT_THAT(ShortfallsOf(*List("job_id: '2'")), ElementsAre("damaged 1"));
  EXPECT_THAT(ShortfallsOf(*List("job_id: '3'")), ElementsAre());
  EXPECT_THAT(Log(), HasSubstr("a record of job 2 is damaged"));
  EXPECT_THAT(Complaints(), HasSubstr("damaged records of 1 job"));

  // The figures that were taken before the damage stay, even if the job is indexed again.
  Push(WithFacts(PushOf(2), {"n1", "n2"}));
  EXPECT_EQ(Usage().report().total().cpu_seconds(), 300);
  EXPECT_EQ(archive_->CheckHealth(), absl::OkStatus());
}

TEST_P(ArchiveTest, ADamagedRecordDoesNotHideALaterJobWithTheSameId) {
  Push(WithFacts(PushOf(1), {"n1"}));
  Pass(400 * kDay);
  Sql("UPDATE parts SET record = job_id");
  v1::PushRequest later = PushOf(1);
  later.mutable_parts(0)->set_start_time(clock_.Now().wall - 100);
  later.mutable_parts(0)->set_sequence(static_cast<uint64_t>(clock_.Now().wall * 1e6));
  Push(WithFacts(later, {"n1"}));
  EXPECT_EQ(Usage().report().total().cpu_seconds(), 100);
  const v1::ListRunsResponse page = *List();
  ASSERT_EQ(page.runs_size(), 2);
  EXPECT_EQ(page.runs(0).nodes(0).status(), v1::NODE_STATUS_MISSING);
  EXPECT_EQ(page.runs(1).usage().cpu_seconds(), 50);
}

TEST_P(ArchiveTest, ARecordThatIsDamagedBeforeIndexingHoldsUpNoOther) {
  for (const int job : {1, 2, 3}) Push(WithFacts(PushOf(job), {"n1"}));
  for (const std::string table : {"parts", "facts"})
    Sql("UPDATE " + table + " SET record = job_id WHERE job_id = ?1", {absl::string_view("1")});
  const v1::GetUsageResponse usage = Usage();
  EXPECT_EQ(usage.report().total().jobs(), 2);
  EXPECT_THAT(ShortfallsOf(usage), ElementsAre("damaged 1"));
}

TEST_P(ArchiveTest, WhatANodeDroppedIsMentionedInTheReportsOfThatTime) {
  const auto push_loss = [this](int parts) {
    Push(FromText<v1::PushRequest>(
        absl::StrCat("node { name: 'n1' } store_id: 'a' losses { id: 7 first_end_time: 1000 "
                     "last_end_time: 2000 parts: ",
                     parts, " }")));
  };
  for (const int parts : {40, 42, 42, 40}) push_loss(parts);
  EXPECT_THAT(ShortfallsOf(Usage()), ElementsAre("dropped 42"));
  EXPECT_THAT(ShortfallsOf(*List("since_time: 1500 until_time: 1600")), ElementsAre("dropped 42"));
  EXPECT_THAT(ShortfallsOf(Usage("query { since_time: 2001 }")), ElementsAre());
  EXPECT_THAT(ShortfallsOf(Usage("query { until_time: 1000 }")), ElementsAre());
}

TEST_P(ArchiveTest, AFailureToStoreIsReportedUntilRecordsAreStoredAgain) {
  Sql("ALTER TABLE facts RENAME TO hidden");
  const v1::PushRequest push = WithFacts(PushOf(1), {"n1"});
  EXPECT_TRUE(absl::IsFailedPrecondition(archive_->Push(0, push).status()));
  Push(FromText<v1::PushRequest>("node { name: 'n2' }"));
  EXPECT_FALSE(archive_->CheckHealth().ok());
  EXPECT_THAT(Log(), HasSubstr("cannot store records"));
  EXPECT_THAT(Complaints(), HasSubstr("cannot store records"));
  EXPECT_THAT(ShortfallsOf(Usage()), ElementsAre("not-storing 0"));

  Sql("ALTER TABLE hidden RENAME TO facts");
  Push(push);
  EXPECT_EQ(archive_->CheckHealth(), absl::OkStatus());
  // Other nodes may take a minute to try again.
  Pass(60);
  EXPECT_THAT(ShortfallsOf(Usage()), ElementsAre("not-storing 0"));
  Pass(70);
  EXPECT_THAT(ShortfallsOf(Usage()), ElementsAre());
}

TEST_P(ArchiveTest, AFailureToIndexIsReportedUntilTheJobsAreIndexed) {
  Sql("ALTER TABLE unsettled RENAME TO hidden");
  PushPart(1, /*closed=*/true);
  Pass(100);
  EXPECT_THAT(Log(), HasSubstr("cannot index jobs"));
  EXPECT_FALSE(archive_->CheckHealth().ok());
  EXPECT_THAT(ShortfallsOf(Usage()), ElementsAre("not-indexed 1", "not-storing 0"));

  Sql("ALTER TABLE hidden RENAME TO unsettled");
  Pass(100);
  EXPECT_EQ(Complaints(), "");
  EXPECT_EQ(Usage().report().total().jobs(), 1);
}

}  // namespace
}  // namespace jobtop
