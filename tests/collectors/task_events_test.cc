#include "collectors/exits/task_events.h"

#include <gtest/gtest.h>
#include <linux/taskstats.h>

#include <cstddef>
#include <cstring>

namespace jobtop {
namespace {

std::optional<TaskExit> ParseFirst(const taskstats& record, size_t size) {
  return ParseTaskstats({reinterpret_cast<const char*>(&record), size});
}

TEST(TaskstatsTest, ReadsRecordsOfOldKernels) {
  taskstats record{};
  record.version = 8;
  record.ac_pid = 12;
  record.ac_utime = 3000;
  record.ac_stime = 1000;
  record.hiwater_rss = 2;
  record.write_char = 4096;
  std::memset(record.ac_comm, 'x', sizeof record.ac_comm);
  const TaskExit exit =
      ParseFirst(record, offsetof(taskstats, thrashing_count)).value_or(TaskExit());
  EXPECT_EQ(exit.thread, 12);
  EXPECT_EQ(exit.name.size(), sizeof record.ac_comm);
  EXPECT_DOUBLE_EQ(exit.cpu_seconds, 0.004);
  EXPECT_EQ(exit.high_water_bytes, 2048);
  EXPECT_EQ(exit.io.write_bytes, 4096);

  EXPECT_FALSE(ParseFirst(record, offsetof(taskstats, write_char)));
  record.version = 15;
  EXPECT_FALSE(ParseFirst(record, sizeof record));
}

TEST(TaskstatsTest, ProcessIsKnownFromVersion12On) {
  constexpr size_t kOffsetOfTgid = 368;
  std::string bytes(400, '\0');
  bytes[offsetof(taskstats, ac_flag)] = 0x20;
  const pid_t process = 77;
  std::memcpy(&bytes[kOffsetOfTgid], &process, sizeof process);
  for (const uint16_t version : {uint16_t{11}, uint16_t{12}}) {
    std::memcpy(bytes.data(), &version, sizeof version);
    EXPECT_EQ(ParseTaskstats(bytes).value_or(TaskExit()).process, version == 12 ? process : 0);
  }
  EXPECT_TRUE(ParseTaskstats(bytes).value_or(TaskExit()).ends_process);
}

TEST(TaskstatsTest, BriefThreadThatNeverSleptRanForItsWholeLife) {
  taskstats record{};
  record.cpu_count = 1;
  record.cpu_run_virtual_total = 100'000;
  record.cpu_delay_total = 300'000;
  record.ac_etime = 900;
  EXPECT_DOUBLE_EQ(ParseFirst(record, sizeof record).value_or(TaskExit()).cpu_seconds, 0.0006);
  record.nvcsw = 1;
  EXPECT_DOUBLE_EQ(ParseFirst(record, sizeof record).value_or(TaskExit()).cpu_seconds, 0.0001);
}

}  // namespace
}  // namespace jobtop
