#pragma once

#include <memory>
#include <optional>

#include "daemon/records/live_parts.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Reads what only a viewer needs of a job's processes: ranks, wait channels and threads. A pass is
// a sample that reads threads, and comes long enough after the last for them to have changed.
class Inspector {
 public:
  // Stuck reads of environments count in `stuck_texts`, because whatever stalls one also stalls a
  // command line. `layout` must outlive the inspector.
  Inspector(std::shared_ptr<const ProcFs> proc, const JobLayout& layout, StuckCount stuck_texts)
      : proc_(std::move(proc)), layout_(layout), stuck_texts_(std::move(stuck_texts)) {}

  // For each sample that somebody views, call PlanReads before `reads` runs and ApplyReads after.
  void PlanReads(const Viewing& viewing, double uptime, TrackedProcesses& processes,
                 GuardedReads& reads);
  void ApplyReads(TrackedProcesses& processes) const;

  // Plans only the reads of ranks, and leaves out the processes that have hardly begun.
  void PlanRanks(double uptime, TrackedProcesses& processes, GuardedReads& reads);

 private:
  void PlanRank(pid_t pid, TrackedProcess& process, const TrackedProcesses& processes,
                GuardedReads& reads);
  std::optional<WhichThreads> ThreadsToRead(const Viewing& viewing, pid_t pid,
                                            TrackedProcess& process) const;
  void ApplyThreads(const ThreadsRead& read, TrackedProcess& process) const;

  const std::shared_ptr<const ProcFs> proc_;
  const JobLayout& layout_;
  const StuckCount stuck_texts_;
  const StuckCount stuck_threads_ = std::make_shared<std::atomic<int>>(0);
  double uptime_ = 0;
  size_t ranks_left_ = 0;
  bool is_new_pass_ = false;  // The current sample is a pass.
  std::optional<double> pass_uptime_;
  std::optional<double> previous_pass_uptime_;  // Empty if that was too long ago to count.
};

// Adds the process's rank, wait channel and threads to its row.
void DescribeInspection(const Inspection& inspection, v1::Process& row);

// Whether a later sample may find the rank of a process that has none yet.
bool AwaitsRanks(const TrackedProcesses& processes);

}  // namespace jobtop
