#include "daemon/archive/pusher.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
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
  };

  void Start() {
    const auto send = [this](const v1::PushRequest& push,
                             const Wakeup& /*stop*/) -> absl::StatusOr<v1::PushResponse> {
      const absl::MutexLock lock(&mutex_);
      ++archive_.calls;
      if (!archive_.is_up) return absl::UnavailableError("the archive is down");
      for (const v1::Part& part : push.parts()) archive_.job_ids.push_back(part.job_id());
      if (push.previous_bookmark() == archive_.bookmark) archive_.bookmark = push.bookmark();
      v1::PushResponse response;
      response.set_bookmark(archive_.bookmark);
      return response;
    };
    pusher_.emplace(Config(), Pusher::Destination{"archive", send}, live_parts_, *history_, clock_);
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

  ScratchFolder folder_;
  FakeClock clock_;
  const double start_time_ = clock_.Now().wall;
  absl::Mutex mutex_;
  FakeArchive archive_ ABSL_GUARDED_BY(mutex_);
  LiveParts live_parts_;
  std::unique_ptr<History> history_ = std::make_unique<History>(Config::Store(), clock_.Now());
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
  live_parts_.Publish({Part(1, /*closed=*/false)}, 0, /*is_tick=*/true);
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::IsEmpty());

  live_parts_.Publish({Part(1, /*closed=*/false)}, 0, /*is_tick=*/true);
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1"));
  PassCheckpointInterval();
  EXPECT_THAT(archive().job_ids, testing::ElementsAre("1")) << "it has not been sampled again";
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

TEST_F(PusherTest, StoppingEndsACallInProgress) {
  const Wakeup called;
  bool was_stopped = false;
  const double patience = absl::ToDoubleSeconds(kTestPatience);
  const auto hang = [&](const v1::PushRequest& /*push*/, const Wakeup& stop) {
    called.Raise();
    was_stopped = WaitReadable(stop.fd(), patience);
    return absl::CancelledError();
  };
  pusher_.emplace(Config(), Pusher::Destination{"archive", hang}, live_parts_, *history_, clock_);
  EXPECT_TRUE(WaitReadable(called.fd(), patience));
  pusher_.reset();
  EXPECT_TRUE(was_stopped);
}

}  // namespace
}  // namespace jobtop
