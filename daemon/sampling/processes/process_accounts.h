#pragma once

#include <sys/types.h>

#include <utility>
#include <vector>

#include "daemon/sampling/figures/job_figures.h"
#include "daemon/sampling/processes/ancestry.h"
#include "daemon/sampling/processes/brief_processes.h"
#include "daemon/sampling/processes/process_use.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/store/checkpoint.pb.h"
#include "model/commands.h"

namespace jobtop {

// Processes that have gone, in the order in which they ended as far as that is known.
using GoneProcesses = std::vector<std::pair<pid_t, TrackedProcess>>;

// Counts all that a job's processes do exactly once, whether the work shows in their own files, in
// their exit records or in the parents that wait for them.
class ProcessAccounts {
 public:
  // `huge_faults` is the number of the node's page faults since the last sample that brought a huge
  // page.
  void BeginSample(uint64_t huge_faults) { evidence_ = {.huge_faults = huge_faults}; }

  // Counts the last work of the processes that have gone, exit records included, and tells their
  // parents what to expect. Call it before the parents' readings are counted.
  void Retire(GoneProcesses&& gone, TrackedProcesses& live);

  // Counts the work since the process's last reading, whose stat `process` must still hold. A
  // reading without a stat is ignored.
  void CountReading(const ProcessReading& reading, TrackedProcess& process);

  // Counts the process's exit record, if one is waiting. Call it after CountReading.
  void CountExit(TrackedProcess& process);

  // Adds a process to the ended commands, because it has gone or has left the job alive.
  void CountDeparture(const TrackedProcess& process);

  // Returns the totals, without memory levels. Call it once at the end of each sample.
  ProcessTotals EndSample(TrackedProcesses& live);

  // Returns what each process has used since the last call, including those that have gone. Call it
  // once at the end of each sample.
  std::vector<ProcessUse> TakeUses(TrackedProcesses& live);

  CommandTable Commands(const TrackedProcesses& live) const;

  // How many processes have ended. They cannot be read again after a restart.
  uint64_t ended_count() const { return ended_count_; }

  void Save(const TrackedProcesses& live, store::Processes& saved) const;

  // Returns the saved processes, which have a stat but no place or reader.
  TrackedProcesses Restore(const store::Processes& saved);

 private:
  // The counted work of a child that has gone, which its parent inherits when it waits.
  struct ChildWork {
    Parentage from;
    Work counted;
    int samples_left = 0;  // How long to keep this for a parent that has yet to be seen.
  };

  void ExpectInParents(std::vector<ChildWork> child_work, Ancestry& ancestry,
                       TrackedProcesses& live);
  void CountRunQueue(double total_seconds, TrackedProcess& process);
  void NoteUse(pid_t pid, bool is_gone, TrackedProcess& process);
  MemoryBounds& AddBounds(const Footprint& after, TrackedProcess& process);

  Work work_;
  uint64_t waited_faults_ = 0;
  bool cpu_known_ = false;
  bool io_known_ = false;
  bool run_queue_known_ = false;
  CommandTable ended_;
  uint64_t ended_count_ = 0;
  uint64_t largest_high_water_bytes_ = 0;
  uint64_t exited_high_water_bytes_ = 0;
  uint64_t largest_virtual_bytes_ = 0;  // The largest of any one process since the last sample.
  std::vector<ChildWork> awaiting_parent_;
  std::vector<ProcessUse> uses_;
  BriefProcesses brief_;
  ProcessEvidence evidence_;
};

}  // namespace jobtop
