#include "daemon/archive/archive.h"

#include <gmock/gmock.h>

#include <future>

#include "absl/strings/str_cat.h"
#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

class ArchiveTest : public testing::Test {
 protected:
  static constexpr uid_t kOwner = 1000;
  static constexpr double kDay = 86400;

  void SetUp() override {
    config_.archive.directory = folder_.path();
    config_.archive.max_age.seconds = 30 * kDay;
    Restart();
  }

  void Restart() {
    archive_.reset();
    absl::StatusOr<std::unique_ptr<Archive>> opened = Archive::Open(config_, access_, clock_);
    ASSERT_TRUE(opened.ok()) << opened.status();
    archive_ = *std::move(opened);
    ASSERT_TRUE(clock_.Settle());
  }

  // Jumps ahead, and then gives the archive's thread three more rounds of its work.
  void Pass(double seconds) {
    for (const double step : {seconds - 3, 1.0, 1.0, 1.0}) {
      clock_.Advance(step);
      ASSERT_TRUE(clock_.Settle());
    }
  }

  // Pushes the only part of a job that began 100 s before the test.
  void PushPart(int job, bool closed) {
    auto push = FromText<v1::PushRequest>(absl::StrCat(
        "node { name: 'n1' } parts { scheduler: 'slurm' role: ROLE_LEADER uid: ", kOwner,
        " job_id: '", job, "' sequence: ", job, " }"));
    push.mutable_parts(0)->set_start_time(start_time_);
    push.mutable_parts(0)->set_end_time(clock_.Now().wall);
    push.mutable_parts(0)->set_closed(closed);
    ASSERT_TRUE(archive_->Push(0, push).ok());
  }

  std::vector<std::string> FinishedJobs() {
    const absl::StatusOr<v1::ListRunsResponse> page = archive_->ListRuns(kOwner, {});
    if (!page.ok()) return {page.status().ToString()};
    std::vector<std::string> ids;
    for (const v1::Run& run : page->runs()) ids.push_back(run.facts().job_id());
    return ids;
  }

  size_t CountDueLookups() { return archive_->PickUnsettled(10, /*interval_seconds=*/60).size(); }

  ScratchFolder folder_;
  FakeClock clock_;
  const double start_time_ = clock_.Now().wall - 100;
  Config config_;
  Access access_{{0}, {}};
  std::unique_ptr<Archive> archive_;
};

TEST_F(ArchiveTest, APushIsListedAtOnceAndARepeatChangesNothing) {
  PushPart(1, /*closed=*/true);
  PushPart(1, /*closed=*/true);
  PushPart(2, /*closed=*/false);
  EXPECT_THAT(FinishedJobs(), testing::ElementsAre("1"));
}

TEST_F(ArchiveTest, OnlyDaemonsPushAndOnlyOwnersRead) {
  PushPart(1, /*closed=*/true);
  const auto push = FromText<v1::PushRequest>("node { name: 'n1' }");
  EXPECT_TRUE(absl::IsPermissionDenied(archive_->Push(kOwner, push).status()));
  const auto request = FromText<v1::ListRunsRequest>("job_id: '1'");
  EXPECT_TRUE(absl::IsPermissionDenied(archive_->ListRuns(kOwner + 1, request).status()));
  EXPECT_TRUE(archive_->ListRuns(kOwner, request).ok());
}

TEST_F(ArchiveTest, AJobEndsWhenItsNodeHasMissedThreeCheckpoints) {
  PushPart(1, /*closed=*/false);
  PushPart(2, /*closed=*/false);
  Pass(1790);
  EXPECT_THAT(FinishedJobs(), testing::IsEmpty());
  PushPart(2, /*closed=*/false);
  Pass(20);
  EXPECT_THAT(FinishedJobs(), testing::ElementsAre("1"));
}

TEST_F(ArchiveTest, NodesAreNotBlamedForTheArchivesOwnAbsence) {
  PushPart(1, /*closed=*/false);
  archive_.reset();
  clock_.Advance(kDay);
  Restart();
  Pass(1790);
  EXPECT_THAT(FinishedJobs(), testing::IsEmpty());
  Pass(20);
  EXPECT_THAT(FinishedJobs(), testing::ElementsAre("1"));
}

TEST_F(ArchiveTest, RunsExpireAtTheConfiguredAge) {
  PushPart(1, /*closed=*/true);
  Pass(29 * kDay);
  PushPart(2, /*closed=*/true);
  EXPECT_THAT(FinishedJobs(), testing::ElementsAre("1", "2"));
  Pass(2 * kDay);
  EXPECT_THAT(FinishedJobs(), testing::ElementsAre("2"));
}

TEST_F(ArchiveTest, LookupsOfAnUnsettledRunBackOffAndThenStop) {
  PushPart(1, /*closed=*/true);
  ASSERT_THAT(FinishedJobs(), testing::SizeIs(1));
  double wait = 5;
  for (int tries = 0; tries < 12; ++tries) {
    clock_.Advance(wait - 1);
    EXPECT_EQ(CountDueLookups(), 0) << tries;
    clock_.Advance(1);
    EXPECT_EQ(CountDueLookups(), 1) << tries;
    wait = tries == 0 ? 60 : 2 * wait;
  }
  clock_.Advance(wait);
  EXPECT_EQ(CountDueLookups(), 0);
}

TEST_F(ArchiveTest, ARestartResumesLookupsUntilTheSchedulerHasAnswered) {
  PushPart(1, /*closed=*/true);
  ASSERT_THAT(FinishedJobs(), testing::SizeIs(1));
  Restart();
  Pass(10);
  std::vector<v1::Facts> found = archive_->PickUnsettled(10, 60);
  ASSERT_EQ(found.size(), 1);
  found[0].set_state(v1::JOB_STATE_CANCELLED);
  found[0].add_hosts("n1");
  ASSERT_TRUE(archive_->AddFacts(found).ok());
  Pass(600);
  EXPECT_EQ(CountDueLookups(), 0);
  EXPECT_EQ(archive_->ListRuns(kOwner, {})->runs(0).facts().state(), v1::JOB_STATE_CANCELLED);
}

TEST_F(ArchiveTest, AWatchResumesAfterItsCursor) {
  // Returns the first job after the cursor. It hangs up before the archive would wait for more.
  const auto next_after = [this](const std::string& cursor) {
    v1::WatchRunsRequest request;
    request.set_cursor(cursor);
    v1::WatchRunsResponse first;
    const auto send = [&first, rounds = 0](const v1::WatchRunsResponse* job) mutable {
      if (job != nullptr) first = *job;
      return job == nullptr && ++rounds == 1;
    };
    auto watch = std::async([&] { return archive_->WatchRuns(kOwner, request, send); });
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

}  // namespace
}  // namespace jobtop
