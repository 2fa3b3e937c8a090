// The parsers on whole files, as Linux 7.3 printed them. The files in /proc are those of a Python
// process that had filled 32 MiB of private and 8 MiB of shared memory, and had run for 0.3 s.

#include <gtest/gtest.h>

#include "collectors/cgroup/cgroup_files.h"
#include "collectors/procfs/proc_files.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr absl::string_view kRecordedStat =
    "15148 (python3) R 14610 14610 24134 0 -1 4194304 13084 6567 1 0 10 19 4 1 20 0 1 0 2998455"
    " 58957824 13601 18446744073709551615 94417768071168 94417768071509 140731816271728 0 0 0 0"
    " 16781312 2 0 0 0 17 1 0 0 0 0 0 94417768082864 94417768083480 94418704662528 "
    "140731816277841 140731816277901 140731816277901 140731816280015 0\n";

constexpr absl::string_view kRecordedStatus =
    R"(Name:	python3
Umask:	0022
State:	R (running)
Tgid:	15148
Ngid:	0
Pid:	15148
PPid:	14610
TracerPid:	0
Uid:	0	0	0	0
Gid:	0	0	0	0
FDSize:	256
Groups:
NStgid:	15148
NSpid:	15148
NSpgid:	14610
NSsid:	24134
Kthread:	0
VmPeak:	   57576 kB
VmSize:	   57576 kB
VmLck:	       0 kB
VmPin:	       0 kB
VmHWM:	   54636 kB
VmRSS:	   54636 kB
RssAnon:	   39704 kB
RssFile:	    6740 kB
RssShmem:	    8192 kB
VmData:	   40732 kB
VmStk:	     132 kB
VmExe:	       4 kB
VmLib:	    4684 kB
VmPTE:	     152 kB
VmSwap:	       0 kB
HugetlbPages:	       0 kB
CoreDumping:	0
THP_enabled:	1
untag_mask:	0xffffffffffffffff
Threads:	1
SigQ:	10/96345
SigPnd:	0000000000000000
ShdPnd:	0000000000000000
SigBlk:	0000000000000000
SigIgn:	0000000001001000
SigCgt:	0000000000000002
CapInh:	0000000000000000
CapPrm:	000001fffeffffff
CapEff:	000001fffeffffff
CapBnd:	000001fffeffffff
CapAmb:	0000000000000000
NoNewPrivs:	0
Seccomp:	0
Seccomp_filters:	0
Speculation_Store_Bypass:	thread vulnerable
SpeculationIndirectBranch:	conditional enabled
Cpus_allowed:	3
Cpus_allowed_list:	0-1
Mems_allowed:	1
Mems_allowed_list:	0
voluntary_ctxt_switches:	17
nonvoluntary_ctxt_switches:	204
)";

constexpr absl::string_view kRecordedRollup =
    R"(55df5986b000-7ffeadeb0000 ---p 00000000 00:00 0                          [rollup]
Rss:               54636 kB
Pss:               52264 kB
Pss_Dirty:         47896 kB
Pss_Anon:          39704 kB
Pss_File:           4368 kB
Pss_Shmem:          8192 kB
Shared_Clean:       2492 kB
Shared_Dirty:          0 kB
Private_Clean:      4248 kB
Private_Dirty:     47896 kB
Referenced:        54636 kB
Anonymous:         39704 kB
KSM:                   0 kB
LazyFree:              0 kB
AnonHugePages:         0 kB
ShmemPmdMapped:        0 kB
FilePmdMapped:         0 kB
Shared_Hugetlb:        0 kB
Private_Hugetlb:       0 kB
Swap:                  0 kB
SwapPss:               0 kB
Locked:                0 kB
)";

constexpr absl::string_view kRecordedMemoryStatV1 =
    R"(cache 8224768
rss 13017088
rss_huge 0
shmem 0
mapped_file 0
dirty 2101248
writeback 0
workingset_refault_anon 0
workingset_refault_file 141
swap 0
swapcached 0
pgpgin 213306
pgpgout 208194
pgfault 373753
pgmajfault 6
inactive_anon 13537280
active_anon 40960
inactive_file 1142784
active_file 7081984
unevictable 0
hierarchical_memory_limit 9223372036854771712
hierarchical_memsw_limit 9223372036854771712
total_cache 8224768
total_rss 13017088
total_rss_huge 0
total_shmem 0
total_mapped_file 0
total_dirty 2101248
total_writeback 0
total_workingset_refault_anon 0
total_workingset_refault_file 141
total_swap 0
total_swapcached 0
total_pgpgin 213306
total_pgpgout 208194
total_pgfault 373753
total_pgmajfault 6
total_inactive_anon 13537280
total_active_anon 40960
total_inactive_file 1142784
total_active_file 7081984
total_unevictable 0
)";

TEST(RecordedFilesTest, StatAndSchedstat) {
  const ProcStat stat = ParseProcStat(kRecordedStat).value_or(ProcStat());
  EXPECT_EQ(stat.name, "python3");
  EXPECT_EQ(stat.parent, 14610);
  EXPECT_FALSE(stat.forked);
  EXPECT_DOUBLE_EQ(stat.cpu_seconds, 29 * SecondsPerTick());
  EXPECT_EQ(stat.faults, 13084);
  EXPECT_EQ(stat.waited_faults, 6567);
  EXPECT_EQ(stat.virtual_bytes, 57576 * kKiB);
  EXPECT_EQ(ParseLastCpu(kRecordedStat), 1);
  EXPECT_DOUBLE_EQ(ParseRunQueueSeconds("300246177 2411524044 222\n").value_or(0), 2.411524044);
}

TEST(RecordedFilesTest, StatusAndRollupAgreeOnTheMemoryUsed) {
  const ProcStatus status = ParseProcStatus(kRecordedStatus).value_or(ProcStatus());
  EXPECT_EQ(status.private_bytes, 39704 * kKiB);
  EXPECT_EQ(status.shared_bytes, 8 * kMiB);
  EXPECT_EQ(status.mapped_file_bytes, 6740 * kKiB);
  EXPECT_EQ(status.page_table_bytes, 152 * kKiB);
  EXPECT_EQ(ParseSmapsRollup(kRecordedRollup).value_or(ProcPss()).used_bytes, status.used_bytes());
  EXPECT_EQ(ParseProcTies(kRecordedStatus).value_or(ProcTies()).session, 24134);
  EXPECT_EQ(ParseAllowedCpus(kRecordedStatus), "0-1");
}

TEST(RecordedFilesTest, MemoryStatOfCgroupV1) {
  const MemoryLevels levels = ParseMemoryStatV1(kRecordedMemoryStatV1).value_or(MemoryLevels());
  EXPECT_EQ(levels.used_bytes, 13017088);
  EXPECT_EQ(levels.cache_bytes, 8224768);
  EXPECT_EQ(levels.faults, 373753);
  EXPECT_EQ(levels.lazy_free_bytes, 0);
  const ReclaimLevels reclaim = ParseReclaimLevels(kRecordedMemoryStatV1, /*is_v2=*/false);
  EXPECT_EQ(reclaim.active_cache_bytes, 7081984);
  EXPECT_FALSE(reclaim.reclaimable_kernel_bytes);
}

TEST(RecordedFilesTest, BothCgroupVersionsAgreeOnTheMachinesCpuTime) {
  const CpuTime v1 =
      ParseCpuacct("36198107618625\n", "user 2946630\nsystem 673180\n").value_or(CpuTime());
  const CpuTime v2 = ParseCpuStat(
                         "usage_usec 36160915142\nuser_usec 29436027409\n"
                         "system_usec 6724887733\nnice_usec 1329472584\n")
                         .value_or(CpuTime());
  for (const CpuTime& time : {v1, v2}) {
    EXPECT_NEAR(time.seconds, 36180, 20);
    EXPECT_NEAR(time.user_share.value_or(0), 0.814, 0.001);
  }
}

}  // namespace
}  // namespace jobtop
