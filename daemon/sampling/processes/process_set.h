#pragma once

#include <memory>
#include <vector>

#include "collectors/cgroup/cgroup_reader.h"
#include "collectors/procfs/proc_fs.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/figures/tally.h"
#include "daemon/sampling/processes/incidents.h"
#include "daemon/sampling/processes/inspector.h"
#include "daemon/sampling/processes/process_accounts.h"
#include "daemon/sampling/processes/process_group.h"
#include "daemon/sampling/processes/process_memory.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/store/checkpoint.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// The processes of one job. A sample asks each one's CPU clock, and reads the files only of those
// that have run. Its steps are the functions from Plan to TakeTotals, in order.
class ProcessSet {
 public:
  struct Needs {
    bool rows = false;       // Somebody views the processes.
    bool memory = false;     // There is no memory cgroup.
    bool may_defer = false;  // No caller waits, and the cgroup shows that no memory has moved.
  };

  // `exits` is null without exit records. It and `surveys` must outlive the set.
  ProcessSet(std::shared_ptr<const ProcFs> proc, const JobLayout& layout, double start_uptime,
             ExitRouter* exits, WorkerPool& surveys);

  // Stands for a whole sample that may be deferred, if all processes only compute, none has come or
  // gone, and all were read lately. Otherwise it does nothing, and is false.
  bool TrySkipSample();

  void Plan(const std::vector<ProcessGroup>& groups, Needs needs, GuardedReads& reads);

  // Once the reads have been performed.
  void TakeReadings();

  // After the router's Drain, which then holds every child that those readings include.
  void ClaimProcesses();

  // After the router's Replay. `uptime` is when Plan ran. See ProcessAccounts::BeginSample.
  void Absorb(double uptime, bool is_tick, uint64_t huge_faults);

  // For what only viewers need.
  void PlanViewing(const Viewing& viewing, double uptime, GuardedReads& reads);
  void AbsorbViewing();

  ProcessTotals TakeTotals(double uptime);

  // Calls `on_exit` when a process ends whose parent is not in the job. The job ends with those.
  void WatchTopProcesses(Events& events, const std::function<void()>& on_exit);

  bool IsTop(const TrackedProcess& process) const;
  const TrackedProcesses& all() const { return processes_; }
  std::vector<v1::Process> Rows() const;
  CommandTable Commands() const { return accounts_.Commands(processes_); }
  uint64_t ended_count() const { return accounts_.ended_count(); }
  size_t waiting_exits() const { return inbox_->exits.size(); }
  bool deferred_some() const { return deferred_some_ || samples_skipped_ > 0; }
  bool lost_exits() const { return inbox_->some_lost; }
  Incidents& incidents() { return incidents_; }

  // Between samples. `uptime` is when they were saved.
  void Save(store::Processes& saved) const { accounts_.Save(processes_, saved); }
  void Restore(const store::Processes& saved, double uptime);

 private:
  void UpdateMembers(const std::vector<ProcessGroup>& groups);
  bool IsWorthDeferring() const;
  void AdoptUnlisted(pid_t pid, TrackedProcess& process) const;
  void AdoptSuccessor(pid_t pid, const TrackedProcess& gone);
  // Lets go of a process without a last reading, which would hold work of its new job.
  void Release(pid_t pid);
  void ReadClock(pid_t pid, TrackedProcess& process) const;
  void FindScript();
  void MatchExits();
  void JudgeByExit(TrackedProcess& process) const;
  GoneProcesses TakeGone();
  void Apply(const ProcessReading& reading, double uptime, TrackedProcess& process);

  const std::shared_ptr<const ProcFs> proc_;
  const JobLayout& layout_;
  ExitRouter* const exits_;
  const std::shared_ptr<ExitInbox> inbox_;
  std::vector<ProcessExit> unmatched_exits_;
  const StuckCount stuck_counters_ = std::make_shared<std::atomic<int>>(0);
  const StuckCount stuck_commands_ = std::make_shared<std::atomic<int>>(0);
  TrackedProcesses processes_;
  Needs needs_;
  bool deferred_some_ = false;
  bool all_were_quiet_ = false;
  uint64_t samples_skipped_ = 0;  // In a row.
  uint64_t samples_ = 0;
  double commands_uptime_ = 0;
  double sample_uptime_ = 0;  // Of the last sample.
  size_t thread_count_ = 0;
  ProcessAccounts accounts_;
  ProcessMemory memory_;
  Inspector inspector_;
  Incidents incidents_;
};

}  // namespace jobtop
