// A scheduler as its users meet it: its ids, queries, hooks and directives.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/diagnosis.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A job id that a user typed.
struct JobReference {
  std::string id;       // As the scheduler takes it, without a step.
  std::string step;     // Empty unless one was named.
  std::string node_id;  // The best guess at what nodes call it, for when nobody can be asked.
};

// The job for which this process runs, as a script or a hook.
struct OwnJob {
  std::string job_id;  // As nodes know it.
  std::string queue;
  std::string user;
  std::optional<uint32_t> wait_status;  // Of its script, where the hook is told.
  bool is_on_every_node = false;        // The same hook runs on the job's other nodes.
  std::string first_host;               // Empty unless this is not one of the job's nodes.
  v1::JobState verdict = v1::JOB_STATE_UNSPECIFIED;  // Why it was killed, where the hook is told.
};

// Queries run the scheduler's commands and block up to a deadline. An error is one line for the
// user, with the cause and what to do. Thread-safe.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // As in records: "slurm".
  virtual std::string name() const = 0;

  // As in a sentence: "Slurm".
  virtual std::string title() const = 0;

  // The path of its main command, if that is on this machine.
  virtual std::optional<std::string> FindCommand() const = 0;

  // Whether a cluster has been set up for it here, as far as files and variables show.
  virtual bool IsConfigured() const = 0;

  // Whether that command is its own, where schedulers share the name. It may run the command.
  virtual bool OwnsCommand() const { return true; }

  // Empty if `typed` is not in any of its spellings.
  virtual std::optional<JobReference> ParseJobId(absl::string_view typed) const = 0;

  // One entry for each array task or component that the id covers. NotFound if there is none.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const = 0;

  // Those of these jobs, named as nodes know them, that it still remembers. It costs one query.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindJobs(
      const std::vector<std::string>& job_ids) const = 0;

  // Adds what FindJobs leaves out to save queries: each host's share, and the queue's limits. What
  // cannot be found out stays unknown.
  virtual void AddDetails(v1::Facts& facts) const = 0;

  // From the environment. Empty outside its jobs and hooks.
  virtual std::optional<OwnJob> FindOwnJob() const = 0;

  // The lines that make `change` to the job's script. A line that also holds other values takes
  // them from `all`, the sum of the advice, so that no two lines disagree.
  virtual std::vector<std::string> Directives(const v1::Facts& facts, const v1::Change& change,
                                              const v1::Change& all) const = 0;

  // The waiting and running jobs of one user, or of all.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const = 0;

  // Whether jobs can run on the host of this name.
  virtual bool HasNode(const std::string& name) const = 0;

  // The address of each host whose address is not its name. Empty if the scheduler will not say.
  virtual std::map<std::string, std::string> FindAddresses(
      const std::vector<std::string>& /*hosts*/) const {
    return {};
  }

  // The places, among the host's GPUs, of those that a job was given. Empty if it does not say.
  virtual absl::StatusOr<std::vector<uint32_t>> FindGpus(const std::string& /*job_id*/,
                                                         const std::string& /*host*/) const {
    return std::vector<uint32_t>();
  }

  // Checks its hook, and the settings that matter to jobtop.
  virtual std::vector<v1::Diagnosis> Diagnose() const = 0;

  // Whether a job is unknown from its end until accounting has caught up.
  virtual bool forgets_ended_jobs() const { return false; }

  // For such a scheduler: every host that runs jobs.
  virtual std::vector<std::string> ListHosts() const { return {}; }
};

}  // namespace jobtop
