#include "rpc/fair_gate.h"

#include <gmock/gmock.h>

#include <thread>

#include "common/clock.h"
#include "tests/support/fake_clock.h"

namespace jobtop {
namespace {

// The test holds the gate's only place, so that callers queue up behind it.
class FairGateTest : public testing::Test {
 protected:
  // Returns once the caller waits, or somebody has been turned away.
  void Arrive(const std::string& group, const std::string& name) {
    callers_.emplace_back([this, group, name] {
      const std::shared_ptr<void> place = gate_.Enter(group);
      const absl::MutexLock lock(&mutex_);
      outcomes_.push_back(place == nullptr ? "no " + name : name);
    });
    const double deadline = Uptime() + absl::ToDoubleSeconds(kTestPatience);
    while (gate_.waiting() + outcomes().size() < callers_.size() && Uptime() < deadline)
      std::this_thread::yield();
  }

  std::vector<std::string> LetAllThrough() {
    place_ = nullptr;
    for (std::thread& caller : callers_) caller.join();
    return outcomes();
  }

  std::vector<std::string> outcomes() {
    const absl::MutexLock lock(&mutex_);
    return outcomes_;
  }

  FairGate gate_{/*places=*/1, /*max_waiting=*/4};
  std::shared_ptr<void> place_ = gate_.Enter("test");
  std::vector<std::thread> callers_;
  absl::Mutex mutex_;
  std::vector<std::string> outcomes_ ABSL_GUARDED_BY(mutex_);
};

TEST_F(FairGateTest, GroupsTakeTurns) {
  for (const char* name : {"a1", "a2", "a3"}) Arrive("a", name);
  Arrive("b", "b1");
  EXPECT_THAT(outcomes(), testing::IsEmpty());
  EXPECT_THAT(LetAllThrough(), testing::ElementsAre("a1", "b1", "a2", "a3"));
  EXPECT_NE(gate_.Enter("a"), nullptr);
}

TEST_F(FairGateTest, TheLargestGroupMakesRoom) {
  for (const char* name : {"a1", "a2", "a3", "a4", "a5"}) Arrive("a", name);
  Arrive("b", "b1");
  EXPECT_THAT(LetAllThrough(), testing::ElementsAre("no a5", "no a4", "a1", "b1", "a2", "a3"));
}

}  // namespace
}  // namespace jobtop
