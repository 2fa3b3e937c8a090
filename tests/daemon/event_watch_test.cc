#include "daemon/sampling/notice/event_watch.h"

#include <gmock/gmock.h>

#include "common/units.h"
#include "model/events.h"
#include "model/timeline.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// A job that is sampled every 2 s, under the default rules.
class EventWatchTest : public testing::Test {
 protected:
  struct Use {
    double cpus = 1;
    std::vector<double> gpus;  // The utilisation of each.
    double memory_share = 0.5;
    double memory_growth = 0;  // The share of the limit that is added in each second.
    double untracked_cpus = 0;
    bool is_held_up = false;
  };

  void Pass(int seconds, Use use) {
    for (int passed = 0; passed < seconds; passed += 2) {
      const double from = part_.end_time();
      part_.set_end_time(from + 2);
      part_.mutable_usage()->set_cpu_seconds(part_.usage().cpu_seconds() + 2 * use.cpus);
      const double bytes = (use.memory_share + passed * use.memory_growth) * kGiB;
      part_.mutable_activity()->set_memory_used_bytes(static_cast<uint64_t>(bytes));
      AddPeak(v1::QUANTITY_MEMORY, from, from + 2, bytes, *part_.mutable_timeline());
      for (int i = 0; i < std::ssize(use.gpus); ++i) {
        if (i == part_.equipment().gpus_size())
          part_.mutable_equipment()->add_gpus()->set_uuid(std::to_string(i));
        v1::Gpu& gpu = *part_.mutable_equipment()->mutable_gpus(i);
        gpu.set_held_seconds(gpu.held_seconds() + 2);
        gpu.set_busy_seconds(gpu.busy_seconds() + 2 * use.gpus[i]);
        gpu.set_utilization_percent(100 * use.gpus[i]);
      }
      watch_->AfterSample(part_, {.untracked_cpus = use.untracked_cpus,
                                  .is_held_up = [&use] { return use.is_held_up; }});
    }
  }

  v1::Part Described() const {
    v1::Part part = part_;
    watch_->Describe(part);
    return part;
  }

  std::vector<std::string> Kinds() const {
    std::vector<std::string> kinds;
    const v1::Part part = Described();
    for (const v1::Event& event : part.events())
      kinds.push_back(EventName(event.kind()) + (event.lasts() ? "" : " (over)"));
    return kinds;
  }

  const EventContext context_{};
  std::optional<EventWatch> watch_{std::in_place, context_};
  v1::Part part_ = FromText<v1::Part>(
      "start_time: 1000 end_time: 1000 claims { node_count: 1 } provenance { interval_seconds: 2 } "
      "confinement { memory_bytes: 1073741824 }");
};

TEST_F(EventWatchTest, IdlenessCountsAfterHalfAnHourAndIsKeptOnceItEnds) {
  Pass(600, {});
  Pass(1700, {.cpus = 0.01});
  EXPECT_THAT(Kinds(), testing::IsEmpty());
  Pass(200, {.cpus = 0.01});
  EXPECT_THAT(Kinds(), testing::ElementsAre("idle-nodes"));
  EXPECT_NEAR(Described().events(0).start_time(), 1600, 30);
  Pass(600, {});
  EXPECT_THAT(Kinds(), testing::ElementsAre("idle-nodes (over)"));
  EXPECT_NEAR(Described().events(0).end_time(), 3500, 30);
}

TEST_F(EventWatchTest, JobThatWorksElsewhereOrCannotWorkIsNotIdle) {
  Pass(4000, {.cpus = 0, .untracked_cpus = 1});
  Pass(4000, {.cpus = 0, .is_held_up = true});
  Pass(4000, {.cpus = 0, .gpus = {0.9}});
  EXPECT_THAT(Kinds(), testing::IsEmpty());
}

TEST_F(EventWatchTest, OnlyTheGpusThatStayIdleAreCounted) {
  for (int round = 0; round < 4; ++round) {
    Pass(600, {.gpus = {1, 0, 0, 0}});
    Pass(60, {.gpus = {1, 1, 0, 0}});
  }
  ASSERT_THAT(Kinds(), testing::ElementsAre("idle-gpus"));
  EXPECT_EQ(Described().events(0).count(), 2);
}

TEST_F(EventWatchTest, EventKeepsItsStartThroughARestart) {
  Pass(2000, {.cpus = 0, .gpus = {0}});
  const v1::Part before = Described();
  watch_.emplace(context_).Restore(before);
  Pass(100, {.cpus = 0, .gpus = {0}});
  EXPECT_THAT(Kinds(), testing::ElementsAre("idle-nodes", "idle-gpus"));
  EXPECT_EQ(Described().events(1).start_time(), before.events(1).start_time());
  EXPECT_EQ(NewsTimeOf(Described()), NewsTimeOf(before));
}

TEST_F(EventWatchTest, MemoryThatFitsOrOnlySpikesIsNoEvent) {
  Pass(200, {.memory_share = 0, .memory_growth = 0.004});
  Pass(3000, {.memory_share = 0.8});
  Pass(10, {.memory_share = 0.99});
  Pass(3000, {.memory_share = 0.92});
  EXPECT_THAT(Kinds(), testing::IsEmpty());
  Pass(40, {.memory_share = 0.97});
  EXPECT_THAT(Kinds(), testing::ElementsAre("memory-limit"));
}

TEST_F(EventWatchTest, LeakIsNoticedBeforeTheLimitAndSaysWhenItWillReachThat) {
  Pass(8800, {.memory_share = 0, .memory_growth = 0.0001});
  ASSERT_THAT(Kinds(), testing::ElementsAre("memory-limit"));
  EXPECT_NEAR(Described().events(0).full_time(), 11000, 100);
}

TEST_F(EventWatchTest, ErrorOfTheHardwareCountsAndOneOfTheProgramDoesNot) {
  Pass(10, {.gpus = {1}});
  v1::GpuError& error = *part_.mutable_equipment()->mutable_gpus(0)->add_errors();
  error.set_xid(13);
  Pass(600, {.gpus = {1}});
  EXPECT_THAT(Kinds(), testing::IsEmpty());
  error.set_xid(79);
  Pass(4, {.gpus = {1}});
  EXPECT_THAT(Kinds(), testing::ElementsAre("hardware-fault (over)"));
}

TEST_F(EventWatchTest, PartKeepsFewEventsHoweverManyThereAre) {
  for (int round = 0; round < 10; ++round) {
    Pass(2000, {.cpus = 0});
    Pass(100, {});
  }
  EXPECT_EQ(Kinds().size(), 4);
}

}  // namespace
}  // namespace jobtop
