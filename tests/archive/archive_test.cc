#include <future>

#include "tests/archive/archive_fixture.h"

namespace jobtop {

INSTANTIATE_TEST_SUITE_P(Engines, ArchiveTest, testing::Values("sqlite", "postgres"),
                         [](const auto& engine) { return engine.param; });

namespace {

using testing::ElementsAre;

TEST_P(ArchiveTest, APushIsListedAtOnceAndARepeatChangesNothing) {
  PushPart(1, /*closed=*/true);
  PushPart(1, /*closed=*/true);
  PushPart(2, /*closed=*/false);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
}

TEST_P(ArchiveTest, OnlyDaemonsPushAndOnlyOwnersRead) {
  PushPart(1, /*closed=*/true);
  const auto push = FromText<v1::PushRequest>("node { name: 'n1' }");
  EXPECT_TRUE(absl::IsPermissionDenied(archive_->Push(kOwner, push).status()));
  const auto request = FromText<v1::ListRunsRequest>("job_id: '1'");
  EXPECT_TRUE(absl::IsPermissionDenied(archive_->queries().ListRuns(kOwner + 1, request).status()));
  EXPECT_TRUE(archive_->queries().ListRuns(kOwner, request).ok());
}

TEST_P(ArchiveTest, AJobEndsWhenItsNodeHasMissedThreeCheckpoints) {
  PushPart(1, /*closed=*/false);
  PushPart(2, /*closed=*/false);
  Pass(1790);
  EXPECT_THAT(FinishedJobs(), testing::IsEmpty());
  PushPart(2, /*closed=*/false);
  Pass(20);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
}

TEST_P(ArchiveTest, NodesAreNotBlamedForTheArchivesOwnAbsence) {
  PushPart(1, /*closed=*/false);
  archive_.reset();
  clock_.Advance(kDay);
  Restart();
  Pass(1790);
  EXPECT_THAT(FinishedJobs(), testing::IsEmpty());
  Pass(20);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
}

TEST_P(ArchiveTest, LookupsOfAnUnsettledRunBackOffAndThenStop) {
  PushPart(1, /*closed=*/true);
  ASSERT_THAT(FinishedJobs(), testing::SizeIs(1));
  double wait = 5;
  for (int tries = 0; tries < 12; ++tries) {
    clock_.Advance(wait - 1);
    EXPECT_EQ(archive_->PickUnsettled(kFirstCluster, 10, 60)->size(), 0) << tries;
    clock_.Advance(1);
    EXPECT_EQ(archive_->PickUnsettled(kFirstCluster, 10, 60)->size(), 1) << tries;
    wait = tries == 0 ? 60 : 2 * wait;
  }
  clock_.Advance(wait);
  EXPECT_EQ(archive_->PickUnsettled(kFirstCluster, 10, 60)->size(), 0);
  Restart();
  EXPECT_EQ(archive_->PickUnsettled(kFirstCluster, 10, 60)->size(), 1);
}

TEST_P(ArchiveTest, ARestartResumesLookupsUntilTheSchedulerHasAnswered) {
  PushPart(1, /*closed=*/true);
  ASSERT_THAT(FinishedJobs(), testing::SizeIs(1));
  Restart();
  Pass(10);
  std::vector<v1::Facts> found = *archive_->PickUnsettled(kFirstCluster, 10, 60);
  ASSERT_EQ(found.size(), 1);
  found[0].set_state(v1::JOB_STATE_CANCELLED);
  found[0].add_hosts("n1");
  ASSERT_TRUE(archive_->AddFacts(kFirstCluster, found).ok());
  Pass(600);
  EXPECT_EQ(archive_->PickUnsettled(kFirstCluster, 10, 60)->size(), 0);
  EXPECT_EQ(archive_->queries().ListRuns(kOwner, {})->runs(0).facts().state(),
            v1::JOB_STATE_CANCELLED);
}

TEST_P(ArchiveTest, AWatchResumesAfterItsCursor) {
  // Returns the first job after the cursor. It hangs up before the archive would wait for more.
  const auto next_after = [this](const std::string& cursor) {
    v1::WatchRunsRequest request;
    request.set_cursor(cursor);
    v1::WatchRunsResponse first;
    const auto send = [&first, rounds = 0](const v1::WatchRunsResponse* job) mutable {
      if (job != nullptr) first = *job;
      return job == nullptr && ++rounds == 1;
    };
    auto watch = std::async([&] { return archive_->queries().WatchRuns(kOwner, request, send); });
    while (watch.wait_for(absl::ToChronoSeconds(kTestPatience)) != std::future_status::ready) {
      ADD_FAILURE() << "no job came";
      clock_.Advance(1);
    }
    EXPECT_TRUE(watch.get().ok());
    return first;
  };
  for (const int job : {2, 1}) {
    PushPart(job, /*closed=*/true);
    Pass(10);
  }
  const v1::WatchRunsResponse first = next_after("");
  EXPECT_EQ(first.job_id(), "2");
  EXPECT_EQ(next_after(first.cursor()).job_id(), "1");
}

TEST_P(ArchiveTest, PushesAtTheSameTimeAreEachStoredOnce) {
  std::vector<std::future<void>> nodes;
  nodes.reserve(8);
  for (int node = 0; node < 8; ++node) {
    nodes.push_back(std::async([this, node] {
      // Every job is pushed by two threads.
      for (int job = node / 2; job < 600; job += 4) Push(WithFacts(PushOf(job), {"n1"}));
    }));
  }
  for (std::future<void>& node : nodes) node.get();
  Pass(10);
  const v1::UsageRow total = Usage().report().total();
  EXPECT_EQ(total.jobs(), 600);
  EXPECT_EQ(total.cpu_seconds(), 600 * 50);
  const v1::ListRunsResponse first = *List();
  const v1::ListRunsResponse second = *List("page_token: '" + first.next_page_token() + "'");
  std::set<std::string> listed;
  for (const v1::ListRunsResponse* page : {&first, &second}) {
    for (const v1::Run& run : page->runs()) EXPECT_TRUE(listed.insert(run.facts().job_id()).second);
  }
  EXPECT_EQ(listed.size(), 600);
  EXPECT_EQ(second.next_page_token(), "");
}

TEST_P(ArchiveTest, AnArrayIsFoundByItsIdAndEachTaskByItsOwn) {
  for (const int job : {7, 8, 9}) {
    v1::PushRequest push = WithFacts(PushOf(job), {"n1"});
    if (job < 9) push.mutable_facts(0)->set_display_id(absl::StrCat("6_", job - 6));
    Push(push);
  }
  EXPECT_THAT(FinishedJobs("job_id: '6'"), ElementsAre("7", "8"));
  EXPECT_THAT(FinishedJobs("job_id: '6_2'"), ElementsAre("8"));
  const auto count_reports = [this](const std::string& request) {
    return archive_->queries()
        .GetRecords(kOwner, FromText<v1::GetRecordsRequest>(request))
        ->reports_size();
  };
  EXPECT_EQ(count_reports("job_ids: '6'"), 2);
  EXPECT_EQ(count_reports("job_ids: '6_1' job_ids: '9' job_ids: '10'"), 2);
}

TEST_P(ArchiveTest, ANodeIsMissingUntilItReportsThatItWasIdle) {
  Push(WithFacts(PushOf(1), {"n1", "n2.example.org"}));
  EXPECT_EQ(List()->runs(0).nodes(1).status(), v1::NODE_STATUS_MISSING);
  EXPECT_EQ(Usage().report().total().cpu_seconds(), 0);
  Push(WithPeriod(FromText<v1::PushRequest>("node { name: 'n2' }")));
  EXPECT_EQ(List()->runs(0).nodes(1).status(), v1::NODE_STATUS_IDLE);
  EXPECT_EQ(Usage().report().total().cpu_seconds(), 50);
}

TEST_P(ArchiveTest, ARenamedNodeLeavesItsJobsAsTheyWere) {
  v1::PushRequest push = WithFacts(PushOf(1), {"n1"});
  Push(push);
  push.mutable_node()->set_name("cn1");
  Push(push);
  const v1::Run run = List()->runs(0);
  ASSERT_EQ(run.nodes_size(), 1);
  EXPECT_EQ(run.nodes(0).name(), "n1");
  EXPECT_EQ(Usage().report().total().cpu_seconds(), 50);
  EXPECT_EQ(Sql("SELECT count(*) FROM parts"), 1);
}

TEST_P(ArchiveTest, NodesOfOneShortNameKeepTheirOwnBookmarks) {
  const std::vector<std::string> nodes = {"node { name: 'n1.east' }", "node { name: 'n1.west' }",
                                          "node { name: 'n1' } store_id: 'a'",
                                          "node { name: 'n1' } store_id: 'b'"};
  for (size_t i = 0; i < nodes.size(); ++i)
    Push(FromText<v1::PushRequest>(absl::StrCat(nodes[i], " bookmark: '", i, "'")));
  for (size_t i = 0; i < nodes.size(); ++i)
    EXPECT_EQ(Push(FromText<v1::PushRequest>(nodes[i])), absl::StrCat(i));
}

TEST_P(ArchiveTest, AJobOnTwoNodesOfOneShortNameHasBoth) {
  Push(WithFacts(PushOf(1, "n1.east"), {"n1.east", "n1.west"}));
  v1::PushRequest second = PushOf(1, "n1.west");
  second.mutable_parts(0)->set_role(v1::ROLE_MEMBER);
  Push(second);
  const v1::Run run = List()->runs(0);
  ASSERT_EQ(run.nodes_size(), 2);
  for (const v1::RunNode& node : run.nodes()) EXPECT_EQ(node.usage().cpu_seconds(), 50);
}

TEST_P(ArchiveTest, ARunningJobsCheckpointIsNotIndexed) {
  PushPart(1, /*closed=*/false);
  EXPECT_EQ(Sql("SELECT count(*) FROM parts"), 1);
  EXPECT_EQ(Sql("SELECT count(*) FROM changed"), 0);
}

TEST_P(ArchiveTest, AJobThatWasTakenForFinishedRunsOnAtItsNextCheckpoint) {
  PushPart(1, /*closed=*/false);
  Pass(1810);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
  PushPart(1, /*closed=*/false);
  EXPECT_EQ(Usage().report().total().jobs(), 0);
}

TEST_P(ArchiveTest, APushThatNoDatabaseCouldStoreIsRefusedAlone) {
  v1::PushRequest push = PushOf(1);
  push.mutable_parts(0)->set_end_time(NAN);
  EXPECT_TRUE(absl::IsInvalidArgument(archive_->Push(0, push).status()));
  EXPECT_EQ(archive_->CheckHealth(), absl::OkStatus());
}

TEST_P(ArchiveTest, TimesFromAnyClockAndTextsOfAnyBytesAreStored) {
  int job = 0;
  for (const double time : {5.0, 4e9, 9e12}) {
    v1::PushRequest push = PushOf(++job);
    push.mutable_parts(0)->set_start_time(time);
    push.mutable_parts(0)->set_end_time(time + 1);
    push.mutable_parts(0)->set_sequence(static_cast<uint64_t>(time * 1e6));
    push = WithFacts(push, {"n1"});
    push.mutable_facts(0)->set_user(std::string("'\0\xff?1$1", 7));
    Push(push);
  }
  EXPECT_THAT(FinishedJobs(), ElementsAre("1", "2", "3"));
  const v1::UsageReport report = Usage().report();
  ASSERT_EQ(report.rows_size(), 1);
  EXPECT_EQ(report.rows(0).name(), std::string("'\0\xff?1$1", 7));
  EXPECT_EQ(report.rows(0).jobs(), 3);
}

}  // namespace
}  // namespace jobtop
