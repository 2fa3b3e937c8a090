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

  // Whether its commands are on this machine.
  virtual bool IsInstalled() const = 0;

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

  // The lines that make that change to the job's script.
  virtual std::vector<std::string> Directives(const v1::Facts& facts,
                                              const v1::Change& change) const = 0;

  // The waiting and running jobs of one user, or of all.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const = 0;

  // Whether jobs can run on the host of this name.
  virtual bool HasNode(const std::string& name) const = 0;

  // The address of each host whose address is not its name. Empty if the scheduler will not say.
  virtual std::map<std::string, std::string> FindAddresses(
      const std::vector<std::string>& hosts) const = 0;
};

}  // namespace jobtop
