#include "client/live/feed.h"

#include <gmock/gmock.h>

#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/synchronization/notification.h"
#include "client/live/subject.h"
#include "common/posix.h"
#include "gather/job_locator.h"
#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// Streams whose answers the test supplies.
class FakeStreams final : public CallTransport {
 public:
  void Start(FanOut::Call call) override {
    ++started;
    open[call.node.name] = std::move(call);
  }
  void Cancel(size_t id) override {
    std::erase_if(open, [id](const auto& entry) { return entry.second.id == id; });
  }
  int fd() const override { return -1; }
  std::vector<FanOut::Event> TakeEvents() override { return std::exchange(events, {}); }

  int started = 0;
  std::map<std::string, FanOut::Call> open;  // By node.
  std::vector<FanOut::Event> events;
};

// Follows job 7, which has run for an hour on n1 and n2.
class FeedTest : public testing::Test {
 protected:
  JobPlan Plan(const std::vector<std::string>& hosts = {"n1", "n2"}) const {
    auto facts = FromText<v1::Facts>(
        "job_id: '7' display_id: '7' uid: 1000 state: JOB_STATE_RUNNING wall_seconds: 3600");
    facts.set_start_time(start_time_);
    std::vector<NodeAddress> nodes;
    for (const std::string& host : hosts) {
      facts.add_hosts(host);
      nodes.push_back({.name = host});
    }
    JobPlan plan = PlanForNodes(nodes, {"7"});
    plan.question = {.typed_id = "7", .scheduler_asked = true, .started = {facts}};
    return plan;
  }

  static Feed::Locator Answering(const absl::StatusOr<JobPlan>& plan) {
    return [plan](bool /*with_others*/) { return plan; };
  }

  void Start(Feed::Locator locate = nullptr, Feed::Timing timing = {}) {
    auto streams = std::make_unique<FakeStreams>();
    streams_ = streams.get();
    feed_.emplace(
        Feed::Sources{
            .nodes = {.transport = std::move(streams), .timeout_seconds = 2, .clock = &clock_},
            .has_scheduler = true},
        Plan(), std::move(locate), timing);
    feed_->SetRequest({});
    ASSERT_FALSE(Frame());
  }

  std::optional<LiveSnapshot> Frame() {
    const absl::StatusOr<std::optional<LiveSnapshot>> frame = feed_->Poll();
    EXPECT_EQ(frame.status(), absl::OkStatus());
    return frame.value_or(std::nullopt);
  }

  // Has a node report that the job keeps one of its CPUs busy.
  void Answer(const std::string& node) {
    const auto response = FromText<v1::WatchPartsResponse>(absl::StrFormat(
        "report { node { name: '%1$s' interval_seconds: 2 } parts { part { node: '%1$s' job_id: "
        "'7' "
        "uid: 1000 sequence: 1 start_time: %2$f end_time: %3$f usage { cpu_seconds: 1 } "
        "activity { cpu_percent: 100 process_count: 1 } } } }",
        node, start_time_, clock_.Now().wall));
    streams_->events.push_back({streams_->open.at(node).id, response.SerializeAsString()});
  }

  void Break(const std::string& node, const absl::Status& failure) {
    streams_->events.push_back({streams_->open.at(node).id, failure});
    streams_->open.erase(node);
  }

  // Moves the clock, has both nodes answer, and returns the frame that this must give.
  LiveSnapshot Tick(double seconds) {
    clock_.Advance(seconds);
    Answer("n1");
    Answer("n2");
    return Frame().value();
  }

  bool IsAskingScheduler() const { return feed_->fds().size() == 2; }

  // Waits, in real time, until the scheduler's thread has its answer.
  bool AwaitScheduler() const {
    return IsAskingScheduler() && WaitReadable(feed_->fds(), absl::ToDoubleSeconds(kTestPatience));
  }

  static const v1::Run& RunIn(const LiveSnapshot& frame) { return frame.report.runs.at(0).run; }

  FakeClock clock_;
  const double start_time_ = clock_.Now().wall - 3600;
  FakeStreams* streams_ = nullptr;
  std::optional<Feed> feed_;
};

TEST_F(FeedTest, FirstFrameWaitsForEveryNode) {
  Start();
  Answer("n1");
  EXPECT_FALSE(Frame());
  clock_.Advance(10);
  EXPECT_FALSE(Frame());
  Answer("n2");
  EXPECT_EQ(RunIn(Frame().value()).activity().cpu_percent(), 200);
  EXPECT_FALSE(Frame());
}

TEST_F(FeedTest, EagerFeedShowsAFirstFrameWithoutASlowNode) {
  Start(nullptr, {.eager = true});
  Answer("n1");
  EXPECT_FALSE(Frame());
  EXPECT_DOUBLE_EQ(feed_->due_uptime(), clock_.Uptime() + 0.1);
  clock_.Advance(0.11);
  EXPECT_THAT(Frame().value().silences, testing::ElementsAre(testing::Key("n2")));
}

TEST_F(FeedTest, LaterFramesWaitOnlyBrieflyForALateNode) {
  Start();
  Tick(0);
  clock_.Advance(2);
  Answer("n1");
  EXPECT_FALSE(Frame());
  clock_.Advance(0.29);
  EXPECT_FALSE(Frame());
  clock_.Advance(0.02);
  EXPECT_EQ(RunIn(Frame().value()).activity().cpu_percent(), 200);
}

TEST_F(FeedTest, WallTimeAdvancesWithoutTheScheduler) {
  Start();
  EXPECT_EQ(RunIn(Tick(30)).facts().wall_seconds(), 3630);
}

TEST_F(FeedTest, QuickChangesOfTheRequestCostOneStreamToEachNode) {
  Start();
  for (const char* typed : {"s", "so", "sol"}) {
    ProcessRequest request;
    request.query.set_filter(typed);
    feed_->SetRequest(request);
    clock_.Advance(0.05);
    EXPECT_FALSE(Frame());
  }
  EXPECT_EQ(streams_->started, 2);
  clock_.Advance(0.06);
  EXPECT_FALSE(Frame());
  EXPECT_EQ(streams_->started, 4);
  v1::WatchPartsRequest sent;
  ASSERT_TRUE(sent.ParseFromString(streams_->open.at("n2").request));
  EXPECT_EQ(sent.processes().filter(), "sol");
}

TEST_F(FeedTest, PauseClosesTheStreamsUntilTheNextRequest) {
  Start();
  Tick(1);
  feed_->Pause();
  EXPECT_THAT(streams_->open, testing::IsEmpty());
  feed_->SetRequest({});
  EXPECT_FALSE(Frame());
  EXPECT_THAT(streams_->open, testing::SizeIs(2));
}

TEST_F(FeedTest, BrokenStreamIsReopenedAndItsLastAnswerStandsForAMinute) {
  Start();
  Tick(0);
  const auto frame_without_n2 = [this](double seconds) {
    clock_.Advance(seconds);
    Break("n2", absl::UnavailableError("it is down"));
    Answer("n1");
    return Frame().value();
  };
  const LiveSnapshot stale = frame_without_n2(2);
  EXPECT_EQ(stale.silences.at("n2").age_seconds, 2);
  EXPECT_EQ(RunIn(stale).activity().cpu_percent(), 200);

  clock_.Advance(1.5);
  Frame();
  EXPECT_FALSE(streams_->open.contains("n2"));
  clock_.Advance(0.5);
  Frame();
  ASSERT_TRUE(streams_->open.contains("n2"));
  EXPECT_EQ(RunIn(frame_without_n2(57)).activity().cpu_percent(), 100);
}

TEST_F(FeedTest, FailsIfTheNodesRefuseTheCaller) {
  Start();
  for (const char* node : {"n1", "n2"}) Break(node, absl::PermissionDeniedError("not yours"));
  EXPECT_TRUE(absl::IsPermissionDenied(feed_->Poll().status()));
}

TEST_F(FeedTest, AsksAboutARunningJobAfterTwoMinutesAndFollowsItsNewNodes) {
  Start(Answering(Plan({"n1", "n3"})));
  Tick(119);
  EXPECT_FALSE(IsAskingScheduler());
  Tick(1);
  ASSERT_TRUE(AwaitScheduler());
  Frame();
  EXPECT_THAT(streams_->open, testing::ElementsAre(testing::Key("n1"), testing::Key("n3")));
  EXPECT_EQ(streams_->started, 3);  // The stream to n1 stayed open.
}

TEST_F(FeedTest, FramesGoOnWhileTheSchedulerHangsAndItIsNotAskedAgain) {
  const auto release = std::make_shared<absl::Notification>();
  const auto calls = std::make_shared<std::atomic<int>>(0);
  Start([release, calls](bool /*with_others*/) -> absl::StatusOr<JobPlan> {
    ++*calls;
    release->WaitForNotificationWithTimeout(kTestPatience);
    return absl::DeadlineExceededError("squeue hangs");
  });
  for (int i = 0; i < 5; ++i) EXPECT_EQ(RunIn(Tick(120)).activity().cpu_percent(), 200);
  release->Notify();
  ASSERT_TRUE(AwaitScheduler());
  EXPECT_EQ(*calls, 1);
  EXPECT_THAT(Tick(2).warnings,
              testing::Contains(testing::Field(&LiveWarning::explanation, "squeue hangs")));
}

TEST_F(FeedTest, JobThatTheSchedulerHasForgottenIsOver) {
  Start(Answering(absl::NotFoundError("no such job")));
  EXPECT_FALSE(IsOver(*feed_, Tick(120)));
  ASSERT_TRUE(AwaitScheduler());
  const LiveSnapshot last = Tick(2);
  EXPECT_TRUE(IsOver(*feed_, last));
  EXPECT_EQ(RunIn(last).facts().end_time(), clock_.Now().wall);
}

}  // namespace
}  // namespace jobtop
