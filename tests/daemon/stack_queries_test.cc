#include "daemon/queries/stack_queries.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <future>
#include <vector>

#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// Each part has one process in each of the steps 0 and 1.
class StackQueriesTest : public testing::Test {
 protected:
  static constexpr uint64_t kParts = 2000;

  StackQueriesTest() {
    std::vector<SharedPart> parts;
    for (uint64_t sequence = 1; sequence <= kParts; ++sequence) {
      PartRecord record{
          .processes = {{FromText<v1::Process>("step: '0'"), FromText<v1::Process>("step: '1'")}}};
      record.part.set_sequence(sequence);
      parts.push_back(std::make_shared<PartRecord>(std::move(record)));
    }
    live_parts_.Publish(std::move(parts), {}, /*is_tick=*/true);
    live_parts_.Close();  // Queries then do not wait for a sampler.
  }

  absl::StatusOr<TakenStacks> Take(const PartRecord& record) {
    ++takings_;
    if (record.part.sequence() < first_quick_part_) {
      const absl::MutexLock lock(&mutex_);
      clock_.Await(mutex_, absl::Condition(&is_released_), INFINITY);
    }
    clock_.Advance(seconds_of_taking_);
    TakenStacks taken;
    taken.stacks.add_groups()->set_count(record.processes ? record.processes->size() : 0);
    return taken;
  }

  void Release() {
    const absl::MutexLock lock(&mutex_);
    is_released_ = true;
  }

  v1::NodeReport AskAbout(uid_t caller, uint64_t first, uint64_t last, const std::string& step) {
    v1::NodeReport report;
    for (uint64_t sequence = first; sequence <= last; ++sequence)
      report.add_parts()->mutable_part()->set_sequence(sequence);
    queries_.AddStacksTo(report, caller, step);
    return report;
  }

  v1::PartView Ask(uid_t caller, uint64_t sequence, const std::string& step = "") {
    return AskAbout(caller, sequence, sequence, step).parts(0);
  }

  std::future<v1::PartView> Start(uid_t caller, uint64_t sequence) {
    return std::async(std::launch::async, [=, this] { return Ask(caller, sequence); });
  }

  FakeClock clock_;
  LiveParts live_parts_;
  std::atomic<size_t> takings_ = 0;
  uint64_t first_quick_part_ = 0;  // The takings of earlier parts last until Release().
  double seconds_of_taking_ = 0;
  absl::Mutex mutex_;
  bool is_released_ = false;
  StackQueries queries_{live_parts_, [this](const PartRecord& each) { return Take(each); }, clock_};
};

TEST_F(StackQueriesTest, CallersWithinASecondShareOneTaking) {
  first_quick_part_ = 2;
  std::array callers = {Start(1, 1), Start(1, 1), Start(0, 1)};
  EXPECT_TRUE(clock_.Settle(callers.size()));
  Release();
  for (std::future<v1::PartView>& each : callers) EXPECT_TRUE(each.get().has_stacks());
  clock_.Advance(0.9);
  EXPECT_TRUE(Ask(1, 1).has_stacks());
  EXPECT_EQ(takings_, 1);
  clock_.Advance(0.2);
  EXPECT_TRUE(Ask(1, 1).has_stacks());
  EXPECT_EQ(takings_, 2);
}

TEST_F(StackQueriesTest, StepChoosesTheProcesses) {
  EXPECT_EQ(Ask(1, 1).stacks().groups(0).count(), 2);
  EXPECT_EQ(Ask(1, 1, "1").stacks().groups(0).count(), 1);
  const v1::PartView none = Ask(1, 1, "9");
  EXPECT_TRUE(none.has_stacks() && none.stacks().groups().empty());
  EXPECT_EQ(takings_, 2);
  EXPECT_THAT(Ask(1, kParts + 1).stacks_problem(), testing::HasSubstr("left the node"));
}

TEST_F(StackQueriesTest, OneUserCannotKeepAnotherOut) {
  first_quick_part_ = 100;
  std::vector<std::future<v1::PartView>> flood;
  for (uint64_t sequence = 1; sequence <= 8; ++sequence) flood.push_back(Start(1, sequence));
  EXPECT_TRUE(clock_.Settle(flood.size()));
  EXPECT_EQ(takings_, 1);
  EXPECT_TRUE(Ask(100, 100).has_stacks());
  Release();
  for (std::future<v1::PartView>& each : flood) EXPECT_TRUE(each.get().has_stacks());
}

TEST_F(StackQueriesTest, OnlyAFewRunAtOnceAndTheOthersGiveUpInTime) {
  first_quick_part_ = 100;
  std::vector<std::future<v1::PartView>> running;
  for (uid_t user = 1; user <= StackQueries::kMaxTakings; ++user)
    running.push_back(Start(user, user));
  EXPECT_TRUE(clock_.Settle(running.size()));
  std::future<v1::PartView> late = Start(100, 100);
  EXPECT_TRUE(clock_.Settle(running.size() + 1));
  clock_.Advance(StackQueries::kLatestStartSeconds);
  EXPECT_THAT(late.get().stacks_problem(), testing::HasSubstr("busy"));
  EXPECT_EQ(takings_, StackQueries::kMaxTakings);
  Release();
}

TEST_F(StackQueriesTest, OneUserGetsAtMostAShareOfTheTime) {
  seconds_of_taking_ = 2;
  const double start = clock_.Uptime();
  for (uint64_t i = 0; clock_.Uptime() < start + 1000; ++i) {
    if (!Ask(1, 1 + i % kParts).has_stacks()) clock_.Advance(0.5);
  }
  EXPECT_NEAR(seconds_of_taking_ * static_cast<double>(takings_), 30 + 1000 / 4.0, 4);
  EXPECT_TRUE(Ask(2, 2).has_stacks());
}

TEST_F(StackQueriesTest, RequestForThousandsOfJobsStaysBounded) {
  const v1::NodeReport quick = AskAbout(1, 1, kParts, "");
  EXPECT_EQ(takings_, StackQueries::kMaxPartsOfCall);
  EXPECT_THAT(quick.parts().rbegin()->stacks_problem(), testing::HasSubstr("name one of them"));
  seconds_of_taking_ = 3;
  const v1::NodeReport slow = AskAbout(2, 100, kParts, "");
  EXPECT_EQ(std::ranges::count_if(slow.parts(), &v1::PartView::has_stacks), 2);
}

}  // namespace
}  // namespace jobtop
