#include "client/web/topics.h"

#include <gtest/gtest.h>

#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace jobtop {
namespace {

constexpr double kTopicPatienceSeconds = 60;

// Opens sources that count their answers, and never end.
Topics::Opener CountingOpener(const std::shared_ptr<std::atomic<int>>& openings) {
  return [openings]() -> PageSource {
    ++*openings;
    return [count = std::make_shared<int>()] {
      return PageUpdate{.json = absl::StrCat(++*count), .is_last = false, .pause_seconds = 0.01};
    };
  };
}

TEST(TopicsTest, ViewersShareOneSourceAndGetOnlyNews) {
  const auto topics = std::make_shared<Topics>(Topics::Limits{.linger_seconds = 2});
  const auto openings = std::make_shared<std::atomic<int>>();
  const auto first = topics->Await("a", 1, CountingOpener(openings), 0, kTopicPatienceSeconds);
  const auto next =
      topics->Await("a", 2, CountingOpener(openings), first->version, kTopicPatienceSeconds);
  EXPECT_GT(std::stoi(next->update->json), std::stoi(first->update->json));
  EXPECT_EQ(*openings, 1);
}

TEST(TopicsTest, SourceThatNobodyAsksIsClosedAndMakesRoom) {
  const auto topics =
      std::make_shared<Topics>(Topics::Limits{.sources_of_user = 1, .linger_seconds = 2});
  const Topics::Opener open = CountingOpener(std::make_shared<std::atomic<int>>());
  const auto ask = [&](const char* key, uid_t user) {
    return topics->Await(key, user, open, 0, kTopicPatienceSeconds)->update.status();
  };
  EXPECT_TRUE(ask("a", 1).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(ask("b", 1)));
  EXPECT_TRUE(ask("b", 2).ok());
  const absl::Time deadline = absl::Now() + absl::Seconds(kTopicPatienceSeconds);
  while (!ask("c", 1).ok() && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(20));
  EXPECT_TRUE(ask("c", 1).ok());
}

}  // namespace
}  // namespace jobtop
