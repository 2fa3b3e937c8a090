#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "collectors/procfs/proc_fs.h"
#include "common/clock.h"
#include "common/worker_pool.h"
#include "daemon/sampling/figures/job_figures.h"
#include "daemon/sampling/processes/rollup_budget.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Measures the memory of a job that has no memory cgroup. The status files of its processes bound
// that from both sides. If pages may be shared and the bounds lie apart, a scan of the processes'
// proportional set sizes (PSS) narrows them.
class ProcessMemory {
 public:
  // Scans run on `pool`, within `budget`. Both must outlive this object.
  ProcessMemory(std::shared_ptr<const ProcFs> proc, WorkerPool& pool, RollupBudget& budget)
      : proc_(std::move(proc)), pool_(pool), budget_(budget) {}

  // Call this once for each sample. It never blocks: a scan's result is used by a later call.
  // Returns nothing if no process has shown its memory.
  std::optional<ProcessLevels> Measure(const TrackedProcesses& processes,
                                       const ProcessTotals& totals, double uptime);

 private:
  // One pass over smaps_rollup of the job's processes. It belongs to a worker until `done` is set.
  struct PssScan {
    struct Member {
      uint64_t used_bytes = 0;
      uint64_t faults = 0;
    };

    void Perform(const ProcFs& proc);

    std::map<pid_t, Member> members;
    uint64_t least_bytes = 0;
    uint64_t most_bytes = 0;
    double seconds = 0;
    uint64_t huge_faults = 0;  // The value of huge_faults_ when the scan began.
    std::atomic<bool> done = false;
  };

  uint64_t TmpfsAllowed(const TrackedProcesses& processes);
  void NarrowByScan(const TrackedProcesses& processes, uint64_t unmapped_bytes,
                    ProcessLevels& levels) const;
  void StartScan(const TrackedProcesses& processes, double uptime);

  const std::shared_ptr<const ProcFs> proc_;
  WorkerPool& pool_;
  RollupBudget& budget_;
  const double start_time_ = Instant::Now().wall;
  std::set<uid_t> owners_;
  std::optional<uint64_t> least_node_tmpfs_bytes_;
  uint64_t gained_tmpfs_bytes_ = 0;  // What the node had gained when tmpfs_allowed_ was worked out.
  uint64_t tmpfs_allowed_ = 0;
  uint64_t huge_faults_ = 0;
  uint64_t faults_ = 0;
  std::optional<ProcessLevels> last_;
  std::shared_ptr<const PssScan> last_scan_;
  std::shared_ptr<PssScan> running_scan_;
};

}  // namespace jobtop
