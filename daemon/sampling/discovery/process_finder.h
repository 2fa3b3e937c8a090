#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/clock.h"
#include "daemon/sampling/discovery/process_classifier.h"
#include "daemon/sampling/discovery/process_scope.h"

namespace jobtop {

// Classifies each process that is in no job's cgroup, once. A process joins the job that a
// scheduler's launcher started it for, or else its user's untracked processes. It leaves those if a
// job's cgroup adopts it.
class ProcessFinder final : public JobFinder, private ProcessScope::Registry {
 public:
  // `proc` must have this machine's pids, because the finder watches processes and reads their CPU
  // clocks. `events`, `clock` and the layouts must outlive the finder.
  ProcessFinder(std::shared_ptr<const ProcFs> proc, std::vector<const JobLayout*> layouts,
                std::string cgroup_root, Events& events, const Clock& clock);

  std::vector<FoundJob> FindNewJobs(double uptime, bool is_tick) override;
  void ScanAtNextCall() override { due_uptime_ = 0; }
  double due_uptime() const override { return found_.empty() ? due_uptime_ : 0; }
  void UseExits(ExitRouter* exits) override { exits_ = exits; }
  void NoteCgroupOf(const JobLayout& layout) override { layouts_with_cgroups_.insert(&layout); }

 private:
  enum class Kind {
    kNew,
    kSystem,  // A process of a system account. Its children are classified on their own.
    kLauncher,
    kWaiting,  // The process, or an ancestor, is a launcher's child that has yet to show its job.
    kIgnored,  // No scope here counts the process or its children.
    kMember,
  };

  struct Entry {
    ino_t inode = 0;
    double seen_uptime = 0;
    Kind kind = Kind::kNew;
    // Until this is set, the process may still change its user or its program.
    bool is_settled = false;
    // The CPU clock of an untracked process when its cgroups were last read.
    std::optional<double> checked_cpu_seconds;
    ProcTies ties;
    Launcher launcher;
    Events::Watch spool_watch;
    std::shared_ptr<LaunchRead> read;
    std::weak_ptr<ProcessScope> scope;
    std::shared_ptr<const Place> place;
  };

  // The scope and the place that a process joins.
  struct Destination {
    std::weak_ptr<ProcessScope> scope;
    std::shared_ptr<const Place> place;
  };

  // One user's untracked processes that started at about the same time.
  struct Cohort {
    std::weak_ptr<ProcessScope> scope;
    double start_uptime = 0;
  };

  struct SpoolLookup;

  void BringUpToDate() override;
  std::vector<pid_t> ReleaseAdopted(ProcessScope& untracked) override;
  void Rejoin(pid_t pid, pid_t session, const std::shared_ptr<ProcessScope>& scope) override;

  void Scan(double uptime);
  // Adds the new processes to `entries_` without a listing of /proc, and returns whether that was
  // possible. The entries of processes that have gone stay until the next listing.
  bool TryUpdateFromBirths();
  // Brings `entries_` up to date. Returns false if /proc cannot be listed.
  bool List();
  void AddEntry(const ProcFs::Listed& process);
  std::vector<pid_t> TakeUnsettled();
  Entry* ParentOf(const Entry& entry);
  bool TryAsLauncher(pid_t pid, Entry& entry);
  void WatchSpools();
  void FindLaunch(pid_t pid, Entry& entry, double uptime);
  void AdmitLaunch(pid_t pid, Entry& entry, const Launched& job);
  void Classify(pid_t pid, Entry& entry, double uptime);
  Destination DestinationByTies(pid_t pid, const Entry& entry);
  Destination CohortOf(uid_t uid, double uptime);
  void Join(pid_t pid, Entry& entry, const Destination& destination);
  void EndFinishedScopes();

  const std::shared_ptr<const ProcFs> proc_;
  const ProcessClassifier classifier_;
  Events& events_;
  const Clock& clock_;
  ExitRouter* exits_ = nullptr;
  GuardedReads reads_;
  std::map<pid_t, std::shared_ptr<SpoolLookup>> spool_lookups_;  // By launcher.

  std::map<pid_t, Entry> entries_;
  size_t entries_since_listing_ = 0;
  std::set<pid_t> unsettled_;
  std::map<std::string, std::weak_ptr<ProcessScope>> jobs_;
  std::multimap<uid_t, Cohort> cohorts_;
  absl::flat_hash_map<pid_t, Destination> sessions_;
  absl::flat_hash_map<gid_t, Destination> groups_;
  std::set<const JobLayout*> layouts_with_cgroups_;
  std::vector<FoundJob> found_;

  std::string task_counters_;
  bool counters_move_ = false;  // Some containers show constant task counters.
  bool has_drained_ = false;    // The current scan has drained the exit records.
  std::optional<double> scan_uptime_;
  double due_uptime_ = 0;
  double probe_delay_ = INFINITY;
};

}  // namespace jobtop
