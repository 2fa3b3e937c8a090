#pragma once

#include <map>
#include <memory>
#include <vector>

#include "collectors/procfs/proc_fs.h"
#include "daemon/ledger/tally.h"
#include "daemon/sampling/guarded_reads.h"
#include "daemon/sampling/job_scope.h"
#include "daemon/sampling/tracked_process.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// The processes of one job. A sample asks each one's CPU clock, and reads the files only of those
// that have run. Its steps are Plan, Absorb, PlanCommands and AbsorbCommands, with the planned
// reads performed in between.
class ProcessSet {
 public:
  using Processes = std::map<pid_t, TrackedProcess>;

  struct Needs {
    bool rows = false;    // Somebody views the processes.
    bool memory = false;  // There is no memory cgroup.
  };

  ProcessSet(std::shared_ptr<const ProcFs> proc, const JobLayout& layout)
      : proc_(std::move(proc)), layout_(layout) {}

  void Plan(const std::vector<ProcessGroup>& groups, Needs needs, GuardedReads& reads);

  // `uptime` is when Plan ran.
  void Absorb(double uptime, bool is_tick);

  void PlanCommands(double uptime, GuardedReads& reads);
  void AbsorbCommands();

  // Calls `on_exit` when a process ends whose parent is not in the job. The job ends with those.
  void WatchTopProcesses(Events& events, const std::function<void()>& on_exit);

  bool IsTop(const TrackedProcess& process) const;
  const Processes& all() const { return processes_; }
  ProcessTotals Totals() const;
  std::vector<v1::Process> Rows() const;

 private:
  void UpdateMembers(const std::vector<ProcessGroup>& groups);
  void ReadClock(pid_t pid, TrackedProcess& process) const;
  void NoticeGone(const std::vector<TrackedProcess*>& freshly_read);
  void RetireGone();
  void Apply(const ProcessReading& reading, TrackedProcess& process);
  void Count(const ProcStat& stat, const std::optional<ProcIo>& io, TrackedProcess& process);
  std::optional<MemoryLevels> SumMemory() const;

  const std::shared_ptr<const ProcFs> proc_;
  const JobLayout& layout_;
  const StuckCount stuck_counters_ = std::make_shared<std::atomic<int>>(0);
  const StuckCount stuck_commands_ = std::make_shared<std::atomic<int>>(0);
  Processes processes_;
  Needs needs_;
  uint64_t samples_ = 0;
  double commands_uptime_ = 0;
  Work work_;
  bool cpu_known_ = false;
  bool io_known_ = false;
};

}  // namespace jobtop
