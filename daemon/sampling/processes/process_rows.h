// The rows that viewers get of a job's processes, and the command lines that only those rows need.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "collectors/procfs/proc_fs.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Keeps `command` current in the processes that a viewer may be shown.
class CommandLineReader {
 public:
  CommandLineReader(std::shared_ptr<const ProcFs> proc, StuckCount stuck)
      : proc_(std::move(proc)), stuck_(std::move(stuck)) {}

  // Call the first before `reads` runs, and the second after.
  void PlanReads(double uptime, TrackedProcesses& processes, GuardedReads& reads);
  void ApplyReads(TrackedProcesses& processes) const;

 private:
  const std::shared_ptr<const ProcFs> proc_;
  const StuckCount stuck_;
  double read_uptime_ = 0;
};

// Returns a row for each process that is shown.
std::vector<v1::Process> RowsOf(const TrackedProcesses& processes);

}  // namespace jobtop
