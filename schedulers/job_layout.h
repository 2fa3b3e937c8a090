// The node's side of a scheduler: how its jobs can be recognised.
#pragma once

#include <sys/types.h>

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
  std::string alias;
  std::optional<uid_t> uid;
  std::string node;  // Empty unless the path names one.
};

// Where in a job a process is.
struct Place {
  std::string step;
  v1::Role role = v1::ROLE_UNSPECIFIED;  // What a stay that has this step is.
  bool login = false;                    // Adopted logins land here.
  bool holds_tasks = true;               // False where only the scheduler's own programs run.
  bool may_name_job = false;             // No task can get here, so root's titles can be believed.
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
  virtual std::optional<std::string> JobIdInTitle(absl::string_view title) const = 0;

  // Empty if `environment`, in the form of /proc/PID/environ, is not that of one of its jobs.
  virtual std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const = 0;

  // The rank that the scheduler's own launcher gave the process with this environment.
  virtual std::optional<v1::Rank> RankIn(const Place& /*place*/,
                                         absl::string_view /*environment*/) const {
    return std::nullopt;
  }
};

}  // namespace jobtop
