#include "collectors/procfs/proc_files.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

using std::string_literals::operator""s;

TEST(ProcStatTest, NameMayHoldAnything) {
  const ProcStat stat =
      ParseProcStat("7 (a) R (b\n) S 3 7 7 0 -1 0 1 2 0 4 150 50 30 10 20 0 6 0 4200 0 9 0\n")
          .value_or(ProcStat());
  EXPECT_EQ(stat.name, "a) R (b\n");
  EXPECT_EQ(stat.state, 'S');
  EXPECT_EQ(stat.parent, 3);
  EXPECT_EQ(stat.threads, 6);
  EXPECT_DOUBLE_EQ(stat.cpu_seconds, 200 * SecondsPerTick());
  EXPECT_DOUBLE_EQ(stat.waited_cpu_seconds, 40 * SecondsPerTick());
  EXPECT_DOUBLE_EQ(stat.start_uptime, 4200 * SecondsPerTick());
}

TEST(ProcStatTest, TakesADyingProcessAndRefusesACutLine) {
  const std::string line = "7 (x) X 0 -1 -1 0 -1 4 0 0 0 0 0 0 0 0 20 0 0 0 42 0 0 0";
  EXPECT_EQ(ParseProcStat(line).value_or(ProcStat()).state, 'X');
  for (size_t size = 0; size < line.find("42"); ++size) {
    EXPECT_FALSE(ParseProcStat(line.substr(0, size))) << size;
  }
}

TEST(ProcStatusTest, ZombieHasAnOwnerAndNoMemory) {
  const ProcStatus status =
      ParseProcStatus("Name:\tUid:\t5\nPPid:\t3\nUid:\t1000\t0\t0\t0\n").value_or(ProcStatus());
  EXPECT_EQ(status.real_uid, 1000);
  EXPECT_FALSE(status.rss_bytes);
}

TEST(ProcIoTest, TellsCallsFromStorage) {
  const ProcIo io = ParseProcIo(
                        "rchar: 1\nwchar: 2\nsyscr: 9\nsyscw: 9\nread_bytes: 3\nwrite_bytes: 4\n"
                        "cancelled_write_bytes: -1024\n")
                        .value_or(ProcIo());
  EXPECT_EQ(
      std::tuple(io.read_bytes, io.write_bytes, io.storage_read_bytes, io.storage_write_bytes),
      std::tuple(1, 2, 3, 4));
  EXPECT_FALSE(ParseProcIo(""));
}

TEST(ProcTextTest, ArgumentsAndVariables) {
  EXPECT_EQ(ParseCommandLine("a\0b c\0\0\0"s), "a b c");
  const std::string environment = "XA=1\0A=2=3\0"s;
  EXPECT_EQ(FindVariable(environment, "A"), "2=3");
  EXPECT_FALSE(FindVariable(environment, "X"));
}

TEST(SmapsRollupTest, OldKernelsLeaveMappedPagesInDoubt) {
  const std::string old = "Rss:  900 kB\nPss:  500 kB\nAnonymous:  800 kB\n";
  const ProcPss before = ParseSmapsRollup(old).value_or(ProcPss());
  EXPECT_EQ(before.used_bytes, 400 * 1024);
  EXPECT_EQ(before.doubt_bytes, 100 * 1024);
  const ProcPss now =
      ParseSmapsRollup(old + "Pss_Anon:  400 kB\nPss_Shmem:  30 kB\n").value_or(ProcPss());
  EXPECT_EQ(now.used_bytes, 430 * 1024);
  EXPECT_EQ(now.doubt_bytes, 0);
  EXPECT_FALSE(ParseSmapsRollup(""));
}

}  // namespace
}  // namespace jobtop
