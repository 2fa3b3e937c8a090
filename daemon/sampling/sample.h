#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collectors/cgroup/cgroup_reader.h"
#include "daemon/records/live_parts.h"
#include "daemon/sampling/processes/process_group.h"
#include "daemon/sampling/sample_schedule.h"

namespace jobtop {

// The node's count of page faults that brought a huge page, just before and just after the counters
// of processes were read.
struct HugeFaults {
  uint64_t before = 0;
  uint64_t after = 0;
};

// One sample of one job. The sampler passes it through Job's stages in turn, and each stage adds
// what the later ones need. The job keeps its last finished sample, to compare the next with.
struct Sample {
  // Set by Job::BeginSample.
  double uptime = 0;  // Job::PlanCounterReads moves this on to when it lists the processes.
  bool is_tick = false;
  bool has_caller = false;  // A caller is waiting for this sample.
  Viewing viewing;          // What to read beyond the job's figures.
  bool has_totals = false;
  std::optional<CgroupMemory> cgroup_memory;
  bool may_defer = false;  // See ProcessSet::ReadOptions.

  // Set by Job::PlanCounterReads.
  std::vector<ProcessGroup> groups;

  // Set by Job::CountProcesses.
  HugeFaults huge_faults;

  // Set by Job::FinishSample.
  SampleSchedule::Outcome outcome;
};

}  // namespace jobtop
