// The node's side of a scheduler: how its jobs can be recognised.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include <functional>

#include "absl/strings/string_view.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// What the path of a job's cgroup says.
struct JobName {
  std::string job_id;  // Empty if the path holds only an alias.
  std::string alias;
  std::optional<uid_t> uid;
  std::string node;       // Empty unless the path names one.
  bool is_guess = false;  // The job's claims may correct the id.
};

// Where in a job a process is.
struct Place {
  std::string step;
  v1::Role role = v1::ROLE_UNSPECIFIED;  // What a stay that has this step is.
  bool login = false;                    // Adopted logins land here.
  bool holds_tasks = true;               // False where only the scheduler's own programs run.
  bool may_name_job = false;             // No task can get here, so root's titles can be believed.
  bool predates_job = false;  // What its helpers have waited for when first seen is not the job's.
  bool reaps_other_job = false;  // What its processes wait for has been counted in another job.
};

// A process that one of the scheduler's programs has started, outside any job's cgroup.
struct Launch {
  std::string program;    // The launcher's, which runs as root.
  std::string directory;  // The launcher's working directory.
  std::string title;      // The launcher's command line.
  uid_t uid = 0;
  std::vector<gid_t> groups;
  std::string environment;    // The owner can forge this.
  bool uses_cgroups = false;  // The scheduler has put other processes on this node into cgroups.
  std::function<std::string(const std::string& path)> read_file;
};

// The job of such a process.
struct Launched {
  std::string job_id;
  Place place;
  // The launcher serves this job alone, and has named it. Otherwise the id is the process's word,
  // which holds only for its own user.
  bool by_launcher = false;
  bool is_aftermath = false;   // The job's work was over before this process started.
  std::optional<gid_t> group;  // Every process of the job has it.
  std::string marker;          // A file that exists for as long as the job is on the node.
};

// Pure functions of names that the scheduler controls. Thread-safe.
class JobLayout {
 public:
  virtual ~JobLayout() = default;

  virtual std::string scheduler() const = 0;

  // The job whose cgroup has this path, if any. The caller has checked that only root can create
  // it, so any prefix is allowed.
  virtual std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const = 0;

  // `path` leads from the job's cgroup to a cgroup below it, and is empty for the job's own.
  virtual Place PlaceOf(const std::vector<absl::string_view>& path) const = 0;

  // Whether a process is one of the scheduler's own, which users need not see.
  virtual bool IsHelper(const Place& place, absl::string_view name, uid_t uid) const = 0;

  // The job id in the command line of a root process whose place may name the job.
  virtual std::optional<std::string> JobIdInTitle(absl::string_view /*title*/) const {
    return std::nullopt;
  }

  // Empty if `environment`, in the form of /proc/PID/environ, is not that of one of its jobs.
  virtual std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const = 0;

  // The id of a job whose cgroup leaves it in doubt, once its claims are known.
  virtual std::string SettleId(const JobName& name, const v1::Claims& /*claims*/) const {
    return name.job_id;
  }

  // Whether a job's cgroup can outlive it.
  virtual bool leaves_empty_cgroups() const { return false; }

  // Whether prologues, and launchers that IsHelper does not know, can run as root among the tasks.
  virtual bool runs_root_among_tasks() const { return false; }

  // For jobs without cgroups: whether root's program of this file name starts them.
  virtual bool IsLauncher(absl::string_view /*program*/) const { return false; }

  // The folder, within that launcher's working directory, that gains an entry for each job. Or "".
  virtual std::string SpoolOf(absl::string_view /*program*/) const { return ""; }

  // It can block for as long as `read_file` does.
  virtual std::optional<Launched> Identify(const Launch& /*launch*/) const { return std::nullopt; }

  // The rank that the scheduler's own launcher gave the process with this environment.
  virtual std::optional<v1::Rank> RankIn(const Place& /*place*/,
                                         absl::string_view /*environment*/) const {
    return std::nullopt;
  }
};

}  // namespace jobtop
