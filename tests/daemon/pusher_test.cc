#include "daemon/archive/pusher.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

class PusherTest : public testing::Test {
 protected:
  // Stands for the archive, and keeps a bookmark as the real one does.
  struct FakeArchive {
    bool is_up = true;
    int calls = 0;
    std::string bookmark;
    std::vector<std::string> job_ids;  // One for each part that has come, in order.
    std::set<std::string> dead_daemons;
    std::vector<std::string> called_daemons;
    v1::PushRequest last_push;
  };

  void Start(const std::vector<std::string>& daemons = {"archive"}) {
    const auto send = [this](const std::string& daemon, const v1::PushRequest& push,
                             const Wakeup& /*stop*/) -> absl::StatusOr<v1::PushResponse> {
      const absl::MutexLock lock(&mutex_);
      ++archive_.calls;
      archive_.called_daemons.push_back(daemon);
      if (!archive_.is_up || archive_.dead_daemons.contains(daemon))
        return absl::UnavailableError("the archive is down");
      archive_.last_push = push;
      for (const v1::Part& part : push.parts()) archive_.job_ids.push_back(part.job_id());
      if (push.previous_bookmark() == archive_.bookmark) archive_.bookmark = push.bookmark();
      v1::PushResponse response;
      response.set_bookmark(archive_.bookmark);
      return response;
    };
    std::vector<Pusher::Destination> archives;
    archives.reserve(daemons.size());
    for (const std::string& name : daemons) archives.push_back({name, std::bind_front(send, name)});
    pusher_.emplace(config_, archives, live_parts_, *history_, clock_);
    Pass(0);
  }

  void Pass(double seconds) {
    ASSERT_TRUE(clock_.Settle());
    clock_.Advance(seconds);
    ASSERT_TRUE(clock_.Settle());
  }

  // The pusher pushes again, unprompted, within archive.checkpoint_interval.
  void PassCheckpointInterval() {
    Pass(600);
    Pass(0.25);
  }

  SharedPart Part(int job, bool closed) const {
    auto record = std::make_shared<PartRecord>();
    record->part.set_job_id(absl::StrCat(job));
    record->part.set_sequence(job);
    record->part.set_start_time(start_time_);
    record->part.set_end_time(clock_.Now().wall);
    record->part.set_closed(closed);
    return record;
  }

  // Replaces the store with one on disk, in which jobs 1 to `count` have been written.
  void StoreOnDisk(int count) {
    const Config::Store config{.directory = folder_.path(), .max_age = {}};
    history_ = *History::Open(config, Instant::Now());
    for (int job = 1; job <= count; ++job) history_->AddClosed(Part(job, /*closed=*/true));
    history_.reset();
    history_ = *History::Open(config, Instant::Now());
  }

  FakeArchive archive() {
    const absl::MutexLock lock(&mutex_);
    return archive_;
  }

  void SetArchive(FakeArchive archive) {
    const absl::MutexLock lock(&mutex_);
    archive_ = std::move(archive);
  }

  Config config_;
  ScratchFolder folder_;
  FakeClock clock_;
  const double start_time_ = clock_.Now().wall;
  absl::Mutex mutex_;
  FakeArchive archive_ ABSL_GUARDED_BY(mutex_);
  LiveParts live_parts_;
  std::unique_ptr<History> history_ =
      std::make_unique<History>(Config::Store(), clock_.Now(), /*feeds_archive=*/true);
  std::optional<Pusher> pusher_;
};

TEST_F(PusherTest, JobsThatEndTogetherTravelInOnePushAndOnlyOnce) {
  Start();
  const int calls = archive().calls;
  history_->AddClosed(Part(1, /*closed=*/true));
  Pass(0.125);
  history_->AddClosed(Part(2, /*closed=*/true));
  Pass(0.125);
  EXPECT_EQ(archive().calls, calls + 1);
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1", "2"));

  PassCheckpointInterval();
  EXPECT_EQ(archive().calls, calls + 2);
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1", "2"));
}

TEST_F(PusherTest, RetriesBackOffToAMinuteAndLoseNothing) {
  SetArchive({.is_up = false});
  Start();
  int calls = 1;
  // Each pause is between half of its nominal length and all of it.
  for (const double pause : {0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0}) {
    history_->AddClosed(Part(calls, /*closed=*/true));
    Pass(0.4375 * pause);
    EXPECT_EQ(archive().calls, calls) << pause;
    Pass(0.5625 * pause);
    EXPECT_EQ(archive().calls, ++calls) << pause;
  }
  EXPECT_EQ(pusher_->status().message(), "the archive is down");

  SetArchive({});
  Pass(60);
  EXPECT_TRUE(pusher_->status().ok());
  EXPECT_EQ(archive().job_ids.size(), 9);
}

TEST_F(PusherTest, ARunningJobIsPushedOnceItHasRunForHalfAnInterval) {
  Start();
  clock_.Advance(299);
  live_parts_.Publish({Part(1, /*closed=*/false)}, {}, /*is_tick=*/true);
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::IsEmpty());

  live_parts_.Publish({Part(1, /*closed=*/false)}, {}, /*is_tick=*/true);
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1"));
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1")) << "it has not been sampled again";
}

TEST_F(PusherTest, NodeDoesNotVouchForTheTimeOfAPartThatItHasNotSent) {
  // A store ends its periods by the real clock.
  const double began = Instant::Now().wall - 1000;
  history_ = std::make_unique<History>(Config::Store(), Instant{.wall = began - 100}, true);
  const auto end_of_period_after = [&](double seconds) {
    auto open = std::make_shared<PartRecord>(*Part(1, /*closed=*/false));
    open->part.set_start_time(began);
    open->part.set_end_time(began + seconds);
    live_parts_.Publish({open}, {}, /*is_tick=*/true);
    PassCheckpointInterval();
    const v1::NodeInfo node = archive().last_push.node();
    return node.complete_periods().empty() ? 0 : node.complete_periods().rbegin()->end_time();
  };
  Start();
  EXPECT_EQ(end_of_period_after(10), began);
  EXPECT_GE(end_of_period_after(400), began + 1000);
  EXPECT_GE(end_of_period_after(410), began + 1000);
}

TEST_F(PusherTest, ABacklogGoesWithoutPausesAndARestartDoesNotRepeatIt) {
  StoreOnDisk(450);
  Start();
  EXPECT_EQ(archive().job_ids.size(), 450);
  pusher_.reset();
  Start();
  EXPECT_EQ(archive().job_ids.size(), 450);
}

TEST_F(PusherTest, AnArchiveThatHasLostItsRecordsGetsThemAgain) {
  StoreOnDisk(2);
  Start();
  SetArchive({});
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1", "2"));
}

TEST_F(PusherTest, APushNamesTheClusterAndTheStore) {
  config_.archive.cluster = "alpha";
  StoreOnDisk(1);
  Start();
  EXPECT_EQ(archive().last_push.cluster(), "alpha");
  EXPECT_EQ(archive().last_push.store_id(), history_->store_id());
  EXPECT_EQ(history_->store_id().size(), 16);
}

TEST_F(PusherTest, ALossIsSentOnceAndAgainAfterAFailure) {
  auto huge = std::make_shared<PartRecord>(*Part(1, /*closed=*/true));
  huge->part.mutable_claims()->set_name(std::string(9 * kMiB, 'x'));
  history_->AddClosed(huge);
  Start();
  ASSERT_EQ(archive().last_push.losses_size(), 1);
  EXPECT_EQ(archive().last_push.losses(0).parts(), 1);
  PassCheckpointInterval();
  EXPECT_EQ(archive().last_push.losses_size(), 0);

  FakeArchive same = archive();
  SetArchive({.is_up = false});
  PassCheckpointInterval();
  SetArchive(std::move(same));
  Pass(1);
  EXPECT_EQ(archive().last_push.losses_size(), 1);
}

TEST_F(PusherTest, FailsOverAtOnceAndReturnsLater) {
  Start({"a", "b"});
  const std::string preferred = archive().called_daemons.back();
  const std::string other = preferred == "a" ? "b" : "a";
  SetArchive({.bookmark = archive().bookmark, .dead_daemons = {preferred}});
  for (const int job : {1, 2}) {
    history_->AddClosed(Part(job, /*closed=*/true));
    Pass(0.25);
  }
  EXPECT_THAT(archive().called_daemons, testing::ElementsAre(preferred, other, other));
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1", "2"));
  EXPECT_TRUE(pusher_->status().ok());

  SetArchive({.bookmark = archive().bookmark});
  PassCheckpointInterval();
  EXPECT_THAT(archive().called_daemons, testing::ElementsAre(preferred));
}

TEST_F(PusherTest, NodesSpreadOverTheDaemons) {
  std::map<std::string, int> nodes_of_daemon;
  for (int node = 1; node <= 90; ++node) {
    config_.daemon.node_name = absl::StrCat("n", node);
    Start({"a", "b", "c"});
    ++nodes_of_daemon[archive().called_daemons.back()];
  }
  for (const char* daemon : {"a", "b", "c"}) EXPECT_NEAR(nodes_of_daemon[daemon], 30, 12);
}

TEST_F(PusherTest, AStoreThatCannotBeReadDoesNotHoldBackRunningJobs) {
  StoreOnDisk(1);
  ASSERT_TRUE((*Sqlite::Open(folder_.path() / "jobtop.db", Sqlite::Mode::kWrite))
                  ->RunScript("PRAGMA busy_timeout = 60000; DROP TABLE facts")
                  .ok());
  clock_.Advance(600);
  live_parts_.Publish({Part(2, /*closed=*/false)}, {}, /*is_tick=*/true);
  Start();
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("2"));
  EXPECT_EQ(archive().last_push.node().complete_periods_size(), 0);
  EXPECT_THAT(std::string(pusher_->status().message()), testing::HasSubstr("no such table"));
}

TEST_F(PusherTest, StoppingEndsACallInProgress) {
  const Wakeup called;
  bool was_stopped = false;
  const double patience = absl::ToDoubleSeconds(kTestPatience);
  const auto hang = [&](const v1::PushRequest& /*push*/, const Wakeup& stop) {
    called.Raise();
    was_stopped = WaitReadable(stop.fd(), patience);
    return absl::CancelledError();
  };
  pusher_.emplace(Config(), std::vector{Pusher::Destination{"archive", hang}}, live_parts_,
                  *history_, clock_);
  EXPECT_TRUE(WaitReadable(called.fd(), patience));
  pusher_.reset();
  EXPECT_TRUE(was_stopped);
}

}  // namespace
}  // namespace jobtop
