// The node's side of a scheduler: how the daemon recognises its jobs, by their cgroups or else by
// the programs that start them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// What the path of a job's cgroup says.
struct JobName {
  std::string job_id;  // Empty if the path holds only an alias.
  // Another name for the job, from which its id cannot be derived, such as Slurm's SLUID.
  std::string alias;
  std::optional<uid_t> uid;
  std::string node;       // Empty unless the path names a node.
  bool is_guess = false;  // The id may be wrong, and SettleId can correct it.
};

// Where in a job a process is, and what follows from that.
struct Place {
  std::string step;
  v1::Role role = v1::ROLE_UNSPECIFIED;  // The role of a part that has this step.
  bool login = false;                    // The scheduler puts the ssh logins that it adopts here.
  bool holds_tasks = true;               // False where only the scheduler's own programs run.
  // No task can get here, so the command line of a root process here can be trusted to name the
  // job.
  bool may_name_job = false;
  // The scheduler's helpers here are older than the job, so the CPU time of the children that they
  // had reaped when they were first seen is not the job's.
  bool predates_job = false;
  // The children that processes here reap have been counted in another job.
  bool reaps_other_job = false;
};

// A process outside any job's cgroup, and the launcher that started it. A launcher is one of the
// scheduler's own programs, and runs as root.
struct Launch {
  std::string program;    // The launcher's file name.
  std::string directory;  // The launcher's working directory.
  std::string title;      // The launcher's command line.
  uid_t uid = 0;
  std::vector<gid_t> groups;
  std::string environment;    // The process's own, which its owner can forge.
  bool uses_cgroups = false;  // The scheduler has put other processes on this node into cgroups.
  std::function<std::string(const std::string& path)> read_file;
};

// The job to which the process of a Launch belongs.
struct Launched {
  std::string job_id;
  Place place;
  // True if the launcher serves this job alone, and has named it. Otherwise the id comes from the
  // process's environment, and is trusted only for that process's own user.
  bool by_launcher = false;
  bool is_aftermath = false;   // The job's work was over before this process started.
  std::optional<gid_t> group;  // A supplementary group that every process of the job has.
  std::string marker;          // A file that exists for as long as the job is on the node.
};

// Recognises one scheduler's jobs. Its functions are pure, and go by names that the scheduler
// controls. Thread-safe.
class JobLayout {
 public:
  virtual ~JobLayout() = default;

  // Returns the scheduler's name, as in SchedulerModule.
  virtual std::string scheduler() const = 0;

  // Returns the job whose cgroup has this path, if any. The caller has checked that only root can
  // create the cgroup, so any prefix is allowed.
  virtual std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const = 0;

  // Returns the place of a cgroup within a job. `path` leads from the job's cgroup to one below it,
  // and is empty for the job's own.
  virtual Place PlaceOf(const std::vector<absl::string_view>& path) const = 0;

  // Returns whether a process is one of the scheduler's own, which users need not see.
  virtual bool IsHelper(const Place& place, absl::string_view name, uid_t uid) const = 0;

  // Returns the job id in the command line of a root process whose place has `may_name_job`.
  virtual std::optional<std::string> JobIdInTitle(absl::string_view /*title*/) const {
    return std::nullopt;
  }

  // Returns what a process's environment says of its job, or nothing if that is not one of this
  // scheduler's jobs. `environment` has the form of /proc/PID/environ.
  virtual std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const = 0;

  // Returns the id, as users write it, of the job that a process's environment names.
  virtual std::optional<std::string> JobIdIn(absl::string_view environment) const {
    const std::optional<v1::Claims> claims = ClaimsIn(environment);
    return claims ? std::optional(claims->display_id()) : std::nullopt;
  }

  // Returns the id of a job whose JobName is a guess, once its environment has been read.
  virtual std::string SettleId(const JobName& name, const v1::Claims& /*claims*/) const {
    return name.job_id;
  }

  // Returns whether a job's cgroup can outlive the job.
  virtual bool leaves_empty_cgroups() const { return false; }

  // Returns whether prologues, and launchers that IsHelper does not know, can run as root among the
  // job's tasks.
  virtual bool runs_root_among_tasks() const { return false; }

  // Returns whether a root process with this file name starts the scheduler's jobs. This function
  // and the next two find jobs that have no cgroups.
  virtual bool IsLauncher(absl::string_view /*program*/) const { return false; }

  // Returns the folder, within that launcher's working directory, that gains an entry for each job,
  // or "" if there is none.
  virtual std::string SpoolOf(absl::string_view /*program*/) const { return ""; }

  // Returns the job of a process that a launcher has started, if it is part of one. This can block
  // for as long as `launch.read_file` does.
  virtual std::optional<Launched> Identify(const Launch& /*launch*/) const { return std::nullopt; }

  // Returns the rank that the scheduler's own launcher gave the process with this environment.
  virtual std::optional<v1::Rank> RankIn(const Place& /*place*/,
                                         absl::string_view /*environment*/) const {
    return std::nullopt;
  }
};

}  // namespace jobtop
