#include "daemon/sampling/processes/off_screen.h"

#include <gmock/gmock.h>

namespace jobtop {
namespace {

class OffScreenTest : public testing::Test {
 protected:
  // Adds a sleeping process that has used `percent` of a CPU in the 100 s of its life.
  TrackedProcess& Add(pid_t pid, double percent, const std::string& name = "work") {
    TrackedProcess& process = processes_[pid];
    process.place = std::make_shared<Place>();
    process.stat.emplace().name = name;
    process.stat->state = 'S';
    process.clock_seconds = percent;
    process.rss_bytes = 4096;
    process.command_uptime = 0;
    return process;
  }

  std::vector<pid_t> OffScreen(const Screenful& screenful) {
    MarkOffScreen(screenful, 100, processes_);
    std::vector<pid_t> pids;
    for (const auto& [pid, process] : processes_) {
      if (process.is_off_screen) pids.push_back(pid);
    }
    return pids;
  }

  TrackedProcesses processes_;
};

TEST_F(OffScreenTest, TheBusiestSleepersStayOnScreen) {
  for (const pid_t pid : {1, 2, 3, 4}) Add(pid, 0.1 * pid);
  EXPECT_THAT(OffScreen({.busiest = 2}), testing::ElementsAre(1, 2));
  EXPECT_THAT(OffScreen({.busiest = 1, .slowest_of_fold = 1}), testing::ElementsAre(2, 3));
  EXPECT_THAT(OffScreen({.busiest = 9}), testing::IsEmpty());
}

TEST_F(OffScreenTest, EachFoldShowsItsSlowest) {
  Add(1, 0.2, "a");
  Add(2, 0.1, "a");
  Add(3, 0.3, "b");
  Add(4, 0.4, "b");
  EXPECT_THAT(OffScreen({.slowest_of_fold = 1}), testing::ElementsAre(1, 4));
}

TEST_F(OffScreenTest, AProcessThatMayChangeTheSumsIsAlwaysRead) {
  Add(1, 0.5);
  Add(2, 0.1);
  Add(3, 50);
  Add(4, 0);
  Add(5, 0.1).moves_data = true;
  Add(6, 0.1).stat.emplace().state = 'D';
  Add(7, 0.1).command_uptime.reset();
  EXPECT_THAT(OffScreen({.busiest = 1}), testing::ElementsAre(2));
}

TEST(ViewingTest, OneViewerOfAllRowsCancelsEveryScreenful) {
  Viewing viewing;
  viewing.Add({.processes = true, .screenful = Screenful{.busiest = 50}});
  viewing.Add({.processes = true, .screenful = Screenful{.busiest = 20, .slowest_of_fold = 3}});
  viewing.Add({});
  EXPECT_EQ(viewing.screenful, (Screenful{.busiest = 50, .slowest_of_fold = 3}));
  viewing.Add({.processes = true});
  viewing.Add({.processes = true, .screenful = Screenful{.busiest = 50}});
  EXPECT_EQ(viewing.screenful, std::nullopt);
}

}  // namespace
}  // namespace jobtop
