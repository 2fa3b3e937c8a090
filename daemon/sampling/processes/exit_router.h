// Finds the job of each exit record. No field of a record names a job or a cgroup
// (include/uapi/linux/taskstats.h), so forks are followed from the processes that a job was seen to
// hold.
#pragma once

#include <sys/types.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "collectors/exits/task_events.h"
#include "collectors/procfs/proc_fs.h"
#include "daemon/sampling/processes/inherited_counters.h"

namespace jobtop {

// A process whose threads have all ended.
struct ProcessExit {
  pid_t pid = 0;
  pid_t parent = 0;
  uid_t uid = 0;
  std::string name;
  bool login = false;  // The process descends from one in a place for logins.
  std::optional<double> birth_uptime;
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
  bool some_lost = false;
  bool has_births = false;  // A process was born in the job. The job clears this.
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
  };

  ExitRouter(std::unique_ptr<TaskEventSource> source, std::shared_ptr<const ProcFs> proc)
      : source_(std::move(source)), proc_(std::move(proc)) {}

  std::vector<int> fds() const { return source_->fds(); }

  // Delivers the exit of every followed process that has ended by now.
  void Drain();

  // Follows a process that was seen in a job before the last Drain, and all that it starts. Its
  // exit goes to `inbox`.
  std::shared_ptr<Followed> Follow(pid_t pid, std::optional<double> start_uptime, bool login,
                                   const std::shared_ptr<ExitInbox>& inbox);

  // Returns the inbox of the job for which `pid` is followed as of the last Drain, or null. The
  // pointer serves to tell whether two processes are of one job.
  const ExitInbox* JobOf(pid_t pid) const;

  // Whether a process that was born outside all jobs, between the last call and the last Drain, may
  // still be there.
  bool TakeHasNewOutsider();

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
    double uptime = 0;  // When it was received.
  };

  // Each returns true if the event belonged to a job.
  bool Route(const TaskBirth& birth);
  bool Route(const TaskExit& exit, double uptime);

  void Displace(const TaskBirth& birth);
  void ForgetAll();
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
};

}  // namespace jobtop
