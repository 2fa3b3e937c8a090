#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "collectors/cgroup/cgroup_reader.h"
#include "collectors/procfs/proc_fs.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/figures/job_figures.h"
#include "daemon/sampling/processes/exit_causes.h"
#include "daemon/sampling/processes/exit_losses.h"
#include "daemon/sampling/processes/inspector.h"
#include "daemon/sampling/processes/process_accounts.h"
#include "daemon/sampling/processes/process_group.h"
#include "daemon/sampling/processes/process_memory.h"
#include "daemon/sampling/processes/process_rows.h"
#include "daemon/sampling/processes/rollup_budget.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/store/checkpoint.pb.h"

namespace jobtop {

// The processes of one job. A sample reads each one's CPU clock, and reads the files only of those
// that have run. The steps of a sample are the functions from UpdateMembers to EndSample, in
// order. Only the sampling thread may use the set.
class ProcessSet {
 public:
  struct ReadOptions {
    bool rows = false;       // Somebody views the processes.
    bool memory = false;     // There is no memory cgroup.
    bool may_defer = false;  // No caller waits, and the cgroup shows that no memory has moved.
    std::optional<Screenful> screenful;  // See Viewing. Only a tick has one.
    bool skips_listing = false;          // The sample has left out UpdateMembers.
    std::optional<uint64_t> job_faults;  // The cgroup's count of page faults, before the reads.
  };

  // What the sampler lends to the processes of all its jobs. Each must outlive the set.
  struct Services {
    Events& events;
    WorkerPool& scan_pool;        // Runs ProcessMemory's scans.
    ExitRouter* exits = nullptr;  // Null without exit records.
  };

  ProcessSet(std::shared_ptr<const ProcFs> proc, const JobLayout& layout, double start_uptime,
             const Services& services);
  ProcessSet(const ProcessSet&) = delete;
  ProcessSet& operator=(const ProcessSet&) = delete;

  // Returns true in place of a whole sample if all processes only compute, none has come or gone,
  // and all were read lately. Otherwise it does nothing and returns false. Call it only for a
  // sample that may be deferred.
  bool TrySkipSample();

  // The listener is called when a top process has exited, or an exit record has come.
  void set_exit_listener(std::function<void()> listener) { inbox_->on_exit = std::move(listener); }

  // Whether the job is large, all its processes only compute, and the exit records show that none
  // has come or gone since the last sample.
  bool IsUndisturbed() const;

  // Makes the processes in `groups` the members. A sample may leave this out if IsUndisturbed.
  void UpdateMembers(const std::vector<ProcessGroup>& groups);

  // Adds reads for the processes that may have changed.
  void PlanCounterReads(ReadOptions options, double uptime, GuardedReads& reads);

  // Picks up the readings, once `reads` has run.
  void ReceiveReadings();

  // Has the router follow each new process. Call it after the router's Drain, so that the inbox
  // holds every child that the readings include.
  void FollowProcesses();

  // Counts the readings and exit records, and removes the processes that have gone. Call it after
  // the router's Replay. `uptime` is when PlanCounterReads ran; for `huge_faults` see
  // ProcessAccounts::BeginSample.
  void Count(double uptime, bool is_tick, uint64_t huge_faults);

  // These two read what only viewers need. Call the first before `reads` runs, and the second
  // after.
  void PlanViewerReads(const Viewing& viewing, double uptime, GuardedReads& reads);
  void ApplyViewerReads();

  // Reads ranks for a sample in which no viewer wants them. ApplyViewerReads picks them up.
  void PlanRankReads(double uptime, GuardedReads& reads) {
    inspector_.PlanRanks(uptime, processes_, reads);
  }

  // `cgroup_cpu_seconds` is the job's total, if a cgroup counts it.
  ProcessTotals EndSample(double uptime, std::optional<double> cgroup_cpu_seconds);

  // See ProcessAccounts::TakeUses.
  std::vector<ProcessUse> TakeUses() { return accounts_.TakeUses(processes_); }

  // A top process is one of the job's own whose parent is not. The job ends with its top processes.
  bool IsTop(const TrackedProcess& process) const;

  // Watches for the exit of each top process. TakeTopProcessExited then returns true once for any
  // number of exits that Events has dispatched since its last call. Where Events cannot watch a
  // process, its exit record serves.
  void WatchTopProcesses();
  bool TakeTopProcessExited();
  bool has_awaited_exit() const { return inbox_->has_awaited_exit; }

  // Says to which CPUs the job is confined, so that a storm of its forks can be kept apart.
  void SetCpus(const std::vector<uint32_t>& cpus) { inbox_->cpus = cpus; }

  const TrackedProcesses& all() const { return processes_; }
  CommandTable Commands() const { return accounts_.Commands(processes_); }
  uint64_t ended_count() const { return accounts_.ended_count(); }
  size_t waiting_exits() const { return inbox_->exits.size(); }
  // Whether some process has run since it was last read, or may have.
  bool deferred_some() const { return deferred_some_ || samples_skipped_ > 0; }
  ExitLosses& exit_losses() { return exit_losses_; }
  RollupBudget& rollup_budget() { return rollup_budget_; }
  ExitCauses& exit_causes() { return exit_causes_; }
  // Whether SIGKILL has since ended a process other than the scheduler's own.
  bool HasSeenKillSince(double uptime) const { return kill_uptime_ >= uptime; }
  bool HasAllExitRecordsSince(double uptime) const {
    return exits_ != nullptr && !exit_losses_.has_lost() && exits_->whole_since() <= uptime;
  }

  // Call these between samples. `uptime` is when the processes were saved.
  void Save(store::Processes& saved) const { accounts_.Save(processes_, saved); }
  void Restore(const store::Processes& saved, double uptime);

 private:
  bool IsWorthDeferring() const;
  ProcessFiles FilesToRead(const TrackedProcess& process) const;
  void AdoptUnlisted(pid_t pid, TrackedProcess& process) const;
  void AdoptSuccessor(pid_t pid, const TrackedProcess& gone);
  // Lets go of a process that has moved to another job. It gets no last reading, which would hold
  // work of that job.
  void Release(pid_t pid);
  void ReadClock(pid_t pid, TrackedProcess& process) const;
  void FindScript();
  void MatchExits();
  void ClassifyByExit(TrackedProcess& process) const;
  GoneProcesses RemoveGone();
  void Apply(const ProcessReading& reading, double uptime, TrackedProcess& process);

  const std::shared_ptr<const ProcFs> proc_;
  const JobLayout& layout_;
  Events& events_;
  ExitRouter* const exits_;
  const std::shared_ptr<ExitInbox> inbox_;
  std::vector<ProcessExit> unmatched_exits_;
  const StuckCount stuck_counters_ = std::make_shared<std::atomic<int>>(0);
  const StuckCount stuck_commands_ = std::make_shared<std::atomic<int>>(0);
  TrackedProcesses processes_;
  CommandLineReader command_lines_{proc_, stuck_commands_};
  ReadOptions options_;
  bool deferred_some_ = false;
  bool has_exits_in_sample_ = false;
  std::optional<double> kill_uptime_;
  bool top_process_exited_ = false;
  bool all_were_quiet_ = false;
  uint64_t samples_skipped_ = 0;  // How many samples in a row were skipped.
  uint64_t samples_ = 0;
  double sample_uptime_ = 0;  // When the last sample was taken.
  size_t thread_count_ = 0;
  ProcessAccounts accounts_;
  RollupBudget rollup_budget_;
  ProcessMemory memory_;
  Inspector inspector_;
  ExitCauses exit_causes_;
  ExitLosses exit_losses_;
};

}  // namespace jobtop
