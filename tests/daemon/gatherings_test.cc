// What a daemon shares between callers, and what it counts against them.
#include "daemon/queries/gatherings.h"

#include <gmock/gmock.h>

#include <thread>

#include "absl/synchronization/notification.h"
#include "daemon/queries/outbound_limiter.h"
#include "daemon/queries/shared_answers.h"
#include "tests/support/fake_clock.h"

namespace jobtop {
namespace {

// Follows a gathering that ends with the error `name`, once `release` has been notified.
class Follower {
 public:
  Follower(Gatherings& gatherings, const std::string& key, const std::string& name,
           absl::Notification& release)
      : thread_([&, key, name] {
          const auto start = [&release, name]() -> absl::StatusOr<std::unique_ptr<TreeHead>> {
            release.WaitForNotificationWithTimeout(kTestPatience);
            return absl::NotFoundError(name);
          };
          // The second sign of life comes from within the gathering.
          end_ = gatherings.Follow(key, start, [this, signs = 0](const auto& /*sign*/) mutable {
            if (++signs == 2) has_joined_.Notify();
            return true;
          });
        }) {
    EXPECT_TRUE(has_joined_.WaitForNotificationWithTimeout(kTestPatience));
  }

  std::string AwaitEnd() {
    thread_.join();
    return std::string(end_.message());
  }

 private:
  absl::Notification has_joined_;
  absl::Status end_;
  std::thread thread_;
};

TEST(GatheringsTest, OnlyCallersWithTheSameKeyShareOne) {
  Gatherings gatherings;
  absl::Notification release;
  Follower first(gatherings, "job 7", "first", release);
  Follower second(gatherings, "job 7", "second", release);
  Follower other(gatherings, "job 8", "other", release);
  release.Notify();
  EXPECT_EQ(first.AwaitEnd(), "first");
  EXPECT_EQ(second.AwaitEnd(), "first");
  EXPECT_EQ(other.AwaitEnd(), "other");

  absl::Notification later_release;
  Follower later(gatherings, "job 7", "later", later_release);
  later_release.Notify();
  EXPECT_EQ(later.AwaitEnd(), "later");
}

TEST(SharedAnswersTest, AnswerIsSharedOnlyWhileItIsBeingWorkedOut) {
  SharedAnswers<int> answers;
  absl::Notification begun;
  absl::Notification release;
  std::thread first([&] {
    answers.Share("a", [&] {
      begun.Notify();
      release.WaitForNotificationWithTimeout(kTestPatience);
      return 1;
    });
  });
  ASSERT_TRUE(begun.WaitForNotificationWithTimeout(kTestPatience));
  EXPECT_EQ(answers.Share("b", [] { return 2; }).get(), 2);
  const std::shared_future<int> joined = answers.Share("a", [] { return 3; });
  release.Notify();
  first.join();
  EXPECT_EQ(joined.get(), 1);
  EXPECT_EQ(answers.Share("a", [] { return 4; }).get(), 4);
}

class OutboundLimiterTest : public testing::Test {
 protected:
  std::string Refusal(uid_t user, size_t calls) {
    return std::string(limiter_.AllowanceOf(user)(calls).status().message());
  }

  FakeClock clock_;
  Access access_{{0}, {}};
  OutboundLimiter limiter_{access_, clock_};
};

TEST_F(OutboundLimiterTest, OpenCallsCountAgainstTheirUserUntilTheyEnd) {
  std::shared_ptr<void> held = *limiter_.AllowanceOf(1000)(OutboundLimiter::kMaxOpenOfUser);
  EXPECT_THAT(Refusal(1000, 1), testing::HasSubstr("at most 2048 calls to other nodes at once"));
  EXPECT_EQ(Refusal(1001, 1), "");
  EXPECT_EQ(Refusal(0, 100'000), "");
  held = nullptr;
  EXPECT_EQ(Refusal(1000, 1), "");
}

TEST_F(OutboundLimiterTest, TwoUsersCannotTakeEverythingFromAThird) {
  const auto first = limiter_.AllowanceOf(1000)(OutboundLimiter::kMaxOpenOfUser);
  const auto second = limiter_.AllowanceOf(1001)(OutboundLimiter::kMaxOpenOfUser);
  EXPECT_EQ(Refusal(1002, OutboundLimiter::kAlwaysOpenOfUser), "");
  EXPECT_THAT(Refusal(1002, OutboundLimiter::kAlwaysOpenOfUser + 1),
              testing::HasSubstr("for all users"));
}

TEST_F(OutboundLimiterTest, CallsThatHaveEndedCountTowardsTheRate) {
  for (int round = 0; round < 8; ++round) ASSERT_EQ(Refusal(1000, 2048), "");
  EXPECT_THAT(Refusal(1000, 500), testing::HasSubstr("at most 500 calls a second"));
  clock_.Advance(1);
  EXPECT_EQ(Refusal(1000, 500), "");
}

}  // namespace
}  // namespace jobtop
