// Finds the job of each exit record. No field of a record names a job or a cgroup
// (include/uapi/linux/taskstats.h), so forks are followed from the processes that a job was seen to
// hold.
//
// During a storm of forks, the router pauses all fork events, and the exit records of the storming
// job's CPUs. The records that still come are matched to jobs by their parents.
#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "collectors/exits/task_events.h"
#include "collectors/procfs/proc_fs.h"
#include "daemon/sampling/processes/inherited_counters.h"
#include "daemon/sampling/processes/storm_gauge.h"

namespace jobtop {

// A process whose threads have all ended.
struct ProcessExit {
  pid_t pid = 0;
  pid_t parent = 0;
  uid_t uid = 0;
  std::string name;
  bool login = false;  // The process descends from one in a place for logins.
  std::optional<double> birth_uptime;
  // If the birth was not reported, it lies between `birth_uptime` and this. Otherwise this is 0.
  double latest_birth_uptime = 0;
  double end_uptime = 0;
  Work own;
  uint64_t high_water_bytes = 0;
  uint32_t wait_status = 0;
  uint64_t virtual_high_water_bytes = 0;
};

// Where one job receives the exits of its processes.
struct ExitInbox {
  double start_uptime = 0;         // When the job started.
  std::vector<ProcessExit> exits;  // In the order in which they came.
  std::vector<uint32_t> cpus;      // The job's cpuset, or empty if it has none.
  std::function<void()> on_exit;   // If set, this hears of each exit, by a record or a pidfd.
  // The job clears these two.
  bool has_births = false;        // A process was born in the job.
  bool has_awaited_exit = false;  // See Followed::is_awaited.
};

// Adds up the records of each process's threads, and delivers the sum to its job's inbox. Only the
// sampling thread may use it.
class ExitRouter {
 public:
  // A process that is followed for as long as `inbox` is set. `sum` covers its threads that have
  // ended, and `threads` counts the others.
  struct Followed {
    std::weak_ptr<ExitInbox> inbox;
    ProcessExit sum;
    int threads = 0;
    bool has_exact_threads = true;  // No birth or exit of its threads can have been missed.
    bool was_listed = false;        // A job has passed the process to Follow.
    bool is_awaited = false;        // The job wants to hear of its exit at once.
  };

  ExitRouter(std::unique_ptr<TaskEventSource> source, std::shared_ptr<const ProcFs> proc)
      : source_(std::move(source)), proc_(std::move(proc)) {}

  std::vector<int> fds() const { return source_->fds(); }

  // Delivers the exit of every followed process that has ended by now.
  void Drain();

  // `share` is the daemon's CPU budget, as a share of one CPU. 0 means that there is none.
  void SetCpuBudget(double share) { storms_.SetCpuBudget(share); }

  // Drain starts a pause, and ResumeIfCalm ends it. Call that at due_uptime().
  bool is_paused() const { return storms_.is_paused(); }
  double due_uptime() const { return storms_.check_uptime(); }
  void ResumeIfCalm(double uptime);

  // The uptime since which no event was missed. It is 0 if none ever was, and infinite during a
  // pause.
  double whole_since() const { return is_paused() ? INFINITY : whole_since_; }

  // Follows a process that was seen in a job before the last Drain, and all that it starts. Its
  // exit goes to `inbox`.
  std::shared_ptr<Followed> Follow(pid_t pid, std::optional<double> start_uptime, bool login,
                                   const std::shared_ptr<ExitInbox>& inbox);

  // Returns the inbox of the job for which `pid` is followed as of the last Drain, or null. The
  // pointer serves to tell whether two processes are of one job. During a pause it is always null,
  // because the reuse of a pid goes unnoticed.
  const ExitInbox* JobOf(pid_t pid) const;

  // For a process that was born in the last seconds to one that was not followed, returns the
  // process that forked it, the one that forked that, and so on. Those whose pids have been reused
  // are left out.
  std::vector<pid_t> ForkedBy(pid_t pid) const;

  // Returns the processes that were born outside all jobs between the last call and the last Drain,
  // with parents before their children. Returns nothing if some of them are unknown.
  std::optional<std::vector<pid_t>> TakeNewOutsiders();

  // Delivers what the processes given to Follow did in the last seconds before that call.
  void Replay();

 private:
  struct Task {
    std::shared_ptr<Followed> process;
    std::optional<double> birth_uptime;
    bool found_in_job = false;  // Follow added the task, so its birth may be yet to come.
  };
  using Tasks = absl::flat_hash_map<pid_t, Task>;

  struct DatedExit {
    TaskExit exit;
    double uptime = 0;           // When it was received.
    double earliest_uptime = 0;  // The thread ended between this and `uptime`.
  };

  // Each returns true if the event belonged to a job.
  bool Route(const TaskBirth& birth);
  bool Route(const TaskExit& exit, double uptime);

  void AddThread(const TaskExit& exit, double end_uptime, Followed& process);
  void Deliver(const std::shared_ptr<Followed>& process);
  void Displace(const TaskBirth& birth);
  void RouteWithoutBirths();
  std::shared_ptr<Followed> ProcessOf(const DatedExit& dated);
  void ListThreads(const std::shared_ptr<Followed>& process);
  void Pause(size_t records);
  void Recover(double uptime);
  void Prune(double uptime);

  const std::unique_ptr<TaskEventSource> source_;
  const std::shared_ptr<const ProcFs> proc_;
  Tasks tasks_;
  // Tasks whose ids were reused before their exits were read: in this Drain, and in the last.
  Tasks displaced_;
  Tasks displaced_before_;
  size_t tasks_after_pruning_ = 0;
  std::deque<TaskBirth> unrouted_births_;
  std::deque<DatedExit> unrouted_exits_;
  std::optional<std::vector<pid_t>> new_outsiders_;  // Empty if some of them are unknown.
  bool followed_since_replay_ = false;
  double drain_uptime_ = 0;

  StormGauge storms_;
  absl::flat_hash_map<std::shared_ptr<ExitInbox>, size_t> records_of_job_;  // Within one Drain.
  std::vector<uint32_t> paused_cpus_;  // Those of the last job whose records were paused.
  double whole_since_ = 0;
  double quiet_until_ = 0;  // Pauses are not logged before this.
  bool has_logged_pause_ = false;
};

}  // namespace jobtop
