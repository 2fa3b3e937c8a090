#include "rpc/fan_out.h"

#include <gmock/gmock.h>
#include <grpc/grpc.h>

#include <chrono>
#include <deque>
#include <thread>

#include "common/clock.h"
#include "jobtop/v1/node_service.grpc.pb.h"
#include "rpc/acceptor.h"
#include "rpc/listeners.h"
#include "rpc/node_calls.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

// Otherwise gRPC's timers would wake a daemon for ever after its first epilogue.
TEST(FanOutTest, GrpcStopsAfterTheLastOne) {
  {
    const FanOut fan_out(*CallSeal::Create({}), /*timeout_seconds=*/1);
    EXPECT_TRUE(grpc_is_initialized());
  }
  for (const double deadline = Uptime() + 60; grpc_is_initialized() != 0 && Uptime() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_FALSE(grpc_is_initialized());
}

// Lets a test hold back a daemon's answers.
class Gate {
 public:
  // For a handler: counts its arrival, and waits until the gate is open.
  void Pass() {
    const absl::MutexLock lock(&mutex_);
    ++arrivals_;
    mutex_.AwaitWithTimeout(absl::Condition(&is_open_), kTestPatience);
  }

  bool AwaitArrivals(int count) {
    const absl::MutexLock lock(&mutex_);
    const auto have_come = [this, count]()
                               ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return arrivals_ >= count; };
    return mutex_.AwaitWithTimeout(absl::Condition(&have_come), kTestPatience);
  }

  void Open() {
    const absl::MutexLock lock(&mutex_);
    is_open_ = true;
  }

 private:
  absl::Mutex mutex_;
  int arrivals_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_open_ ABSL_GUARDED_BY(mutex_) = false;
};

// GetParts answers once the gate is open. WatchParts answers at once, and then again at the gate.
class GatedService final : public v1::NodeService::Service {
 public:
  explicit GatedService(Gate& gate) : gate_(gate) {}

  grpc::Status GetParts(grpc::ServerContext* /*call*/, const v1::GetPartsRequest* /*request*/,
                        v1::GetPartsResponse* response) override {
    gate_.Pass();
    response->mutable_report()->mutable_node()->set_name("n1");
    return grpc::Status::OK;
  }

  grpc::Status WatchParts(grpc::ServerContext* /*call*/, const v1::WatchPartsRequest* /*request*/,
                          grpc::ServerWriter<v1::WatchPartsResponse>* stream) override {
    stream->Write({});
    gate_.Pass();
    stream->Write({});
    return grpc::Status::OK;
  }

 private:
  Gate& gate_;
};

// The FanOut's thread looks at the fake clock each time that a timeout has passed in real time. So
// the timeout is short, although no call can expire until the test moves the clock.
class FanOutDeadlineTest : public testing::Test {
 protected:
  static constexpr double kTimeout = 1.0 / 16;

  ~FanOutDeadlineTest() override { gate_.Open(); }

  void StartCall(size_t id) {
    fan_out_.Start({.id = id, .node = {.socket = socket_}, .method = kGetPartsMethod});
  }

  void StartStream(size_t id, double max_silence) {
    fan_out_.Start({.id = id,
                    .node = {.socket = socket_},
                    .method = kWatchPartsMethod,
                    .max_silence = [max_silence](const std::string&) { return max_silence; }});
  }

  // The next event's id and code, such as "1 OK".
  std::string NextEvent() {
    if (events_.empty() && WaitReadable(fan_out_.fd(), absl::ToDoubleSeconds(kTestPatience))) {
      for (FanOut::Event& event : fan_out_.TakeEvents()) events_.push_back(std::move(event));
    }
    if (events_.empty()) return "no event";
    last_ = std::move(events_.front());
    events_.pop_front();
    return std::to_string(last_.id) + " " + absl::StatusCodeToString(last_.reply.status().code());
  }

  ScratchFolder folder_;
  const std::string socket_ = folder_.path() / "socket";
  const std::unique_ptr<UnixListener> listener_ = *UnixListener::Open(socket_);
  Gate gate_;
  Acceptor acceptor_{{listener_->fd()}, [this](Peer /*peer*/) {
                       Acceptor::Services services;
                       services.push_back(std::make_unique<GatedService>(gate_));
                       return services;
                     }};
  FakeClock clock_;
  FanOut fan_out_{*CallSeal::Create({}), kTimeout, std::nullopt, clock_};
  std::deque<FanOut::Event> events_;
  FanOut::Event last_;
};

TEST_F(FanOutDeadlineTest, SilentNodesCostOneTimeoutInAll) {
  for (size_t id = 1; id <= 3; ++id) StartCall(id);
  ASSERT_TRUE(gate_.AwaitArrivals(3));
  clock_.Advance(kTimeout);
  EXPECT_THAT((std::vector{NextEvent(), NextEvent(), NextEvent()}),
              testing::UnorderedElementsAre("1 DEADLINE_EXCEEDED", "2 DEADLINE_EXCEEDED",
                                            "3 DEADLINE_EXCEEDED"));
}

TEST_F(FanOutDeadlineTest, EachCallHasItsOwnDeadline) {
  StartCall(1);
  ASSERT_TRUE(gate_.AwaitArrivals(1));
  clock_.Advance(kTimeout / 2);
  StartCall(2);
  ASSERT_TRUE(gate_.AwaitArrivals(2));
  clock_.Advance(kTimeout / 2);
  EXPECT_EQ(NextEvent(), "1 DEADLINE_EXCEEDED");
  gate_.Open();
  ASSERT_EQ(NextEvent(), "2 OK");
  v1::GetPartsResponse response;
  ASSERT_TRUE(response.ParseFromString(*last_.reply));
  EXPECT_EQ(response.report().node().name(), "n1");
}

TEST_F(FanOutDeadlineTest, AfterItsFirstReplyAStreamMayBeSilentForAsLongAsItSays) {
  StartStream(1, /*max_silence=*/2 * kTimeout);
  EXPECT_EQ(NextEvent(), "1 OK");
  StartStream(2, /*max_silence=*/3 * kTimeout);
  EXPECT_EQ(NextEvent(), "2 OK");
  clock_.Advance(2 * kTimeout);
  EXPECT_EQ(NextEvent(), "1 DEADLINE_EXCEEDED");
  gate_.Open();
  EXPECT_EQ(NextEvent(), "2 OK");
  EXPECT_EQ(NextEvent(), "2 UNAVAILABLE") << "a stream always ends in a failure";
}

TEST_F(FanOutDeadlineTest, ACancelledCallHasNoLastEvent) {
  StartCall(1);
  ASSERT_TRUE(gate_.AwaitArrivals(1));
  fan_out_.Cancel(1);
  StartCall(2);
  ASSERT_TRUE(gate_.AwaitArrivals(2));
  clock_.Advance(kTimeout);
  EXPECT_EQ(NextEvent(), "2 DEADLINE_EXCEEDED");
}

TEST_F(FanOutDeadlineTest, ADaemonThatIsNotRunningFailsWithoutWaiting) {
  fan_out_.Start({.id = 1, .node = {.socket = folder_.path() / "none"}, .method = kGetPartsMethod});
  EXPECT_EQ(NextEvent(), "1 UNAVAILABLE");
  EXPECT_THAT(std::string(last_.reply.status().message()), testing::HasSubstr("is not running"));
}

}  // namespace
}  // namespace jobtop
