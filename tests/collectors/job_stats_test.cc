// The texts here are written after the forms that Lustre's releases print.

#include "collectors/lustre/job_stats.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace jobtop {
namespace {

struct ParsedJobStats {
  explicit ParsedJobStats(absl::string_view text) {
    JobStatsParser parser(
        "file", {.entry = [this](const JobStatsEntry& entry) { entries.push_back(entry); },
                 .damage = [this](const JobStatsEntry& /*entry*/) { ++damaged; },
                 .storage_target = [this](const std::string& name) { targets.push_back(name); }});
    for (const absl::string_view line : absl::StrSplit(text, '\n')) parser.Add(line);
    parser.Finish();
  }

  std::vector<JobStatsEntry> entries;
  std::vector<std::string> targets;
  int damaged = 0;
};

TEST(JobStatsParserTest, ReadCountsBytesInOldReleasesAndTimeInNewOnes) {
  const ParsedJobStats parsed(R"(job_stats:
- job_id:          11
  snapshot_time:   1400000000
  read:            { samples:     2, unit: bytes, min:  100, max:  300, sum:   400 }
- job_id:          "my\x20job.1000"
  snapshot_time:   1700000100.5 secs.nsecs
  start_time:      1700000000.5 secs.nsecs
  read_bytes:      { samples:     2, unit: bytes, min:  100, max:  300, sum:   400, sumsq: 100000 }
  read:            { samples:     2, unit: usecs, min:    5, max:    7, sum:    12, sumsq: 74 }
)");
  ASSERT_EQ(parsed.entries.size(), 2);
  EXPECT_EQ(parsed.entries[1].id, "my job.1000");
  for (const JobStatsEntry& entry : parsed.entries) {
    EXPECT_EQ(entry.counters.reads.requests, 2);
    EXPECT_EQ(entry.counters.reads.bytes, 400);
    EXPECT_EQ(entry.counters.reads.most_bytes, 300);
  }
}

TEST(JobStatsParserTest, LctlNamesTargetsAndOnlyMetadataTargetsCountOperations) {
  const ParsedJobStats parsed(R"(obdfilter.fs-OST0001.job_stats=
job_stats:
- job_id:          11
  getattr:         { samples:     9, unit:  reqs }
mdt.fs-MDT0000.job_stats=
job_stats:
- job_id:          11
  open:            { samples:     5, unit:  reqs }
)");
  EXPECT_EQ(parsed.targets, std::vector<std::string>{"fs-OST0001"});
  ASSERT_EQ(parsed.entries.size(), 2);
  EXPECT_EQ(parsed.entries[0].counters.operations, LustreCounters().operations);
  EXPECT_EQ(parsed.entries[1].target, "fs-MDT0000");
  EXPECT_TRUE(parsed.entries[1].is_metadata);
  EXPECT_EQ(parsed.entries[1].counters.operations[0], 5);
}

TEST(JobStatsParserTest, LineCanBeWrappedAnywhereInItsFields) {
  const std::string line =
      "write_bytes: { samples: 20, unit: bytes, min: 100, max: 300, sum: 4000 }";
  for (size_t at = line.find('{') + 1; at < line.size(); ++at) {
    const ParsedJobStats parsed("job_stats:\n- job_id: 11\n" + line.substr(0, at) + "\n  " +
                                line.substr(at) + "\n");
    ASSERT_EQ(parsed.entries.size(), 1) << at;
    EXPECT_EQ(parsed.entries[0].counters.writes.bytes, 4000) << at;
  }
}

TEST(JobStatsParserTest, JoinsAWrappedLineAndLeavesOutOnlyTheEntryWithACutOne) {
  const ParsedJobStats parsed(R"(job_stats:
- job_id:          11
  write_bytes:     { samples:     2, unit: bytes, min:  1- job_id:          12
  write_bytes:     { samples:     2, unit: bytes,
                     min:  100, max:  300, sum:   400 }
)");
  EXPECT_EQ(parsed.damaged, 1);
  ASSERT_EQ(parsed.entries.size(), 1);
  EXPECT_EQ(parsed.entries[0].id, "12");
  EXPECT_EQ(parsed.entries[0].counters.writes.bytes, 400);
}

}  // namespace
}  // namespace jobtop
