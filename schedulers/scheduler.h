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

// A host on which the scheduler runs jobs.
struct SchedulerHost {
  std::string name;
  bool is_up = true;  // False if the scheduler knows that it is down or powered off.
};

// Queries run the scheduler's commands and block up to a deadline. An error is one line for the
// user: the cause, a semicolon, and what to do. A failed query is never reported as an empty
// answer. Unimplemented means that the scheduler or the site has no such source. Thread-safe.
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

  // One entry for each array task or component that the id covers and the controller still holds.
  // Empty if it holds none, or hides them from the caller. Nodes call this, so it must never make
  // the controller send its whole table of jobs.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const = 0;

  // Every attempt under that id in the scheduler's accounting, the oldest first.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindAccounted(const JobReference& /*job*/) const {
    return absl::UnimplementedError("the scheduler has no accounting that jobtop can ask");
  }

  // What is known of many jobs that have ended, named as nodes know them. The answer can hold other
  // jobs too. This can be a heavy query, so only the archive makes it.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindManyEnded(
      const std::vector<std::string>& /*job_ids*/) const {
    return absl::UnimplementedError("the scheduler cannot be asked about many jobs at once");
  }

  // Adds what FindJob leaves out to save queries: each host's share, and the queue's limits. What
  // the scheduler declines to tell stays unknown. Fails if it could not be asked.
  virtual absl::Status AddDetails(v1::Facts& facts) const = 0;

  // Narrows the limits of the job's queue, which `facts` must have, to those of its QOS. AddDetails
  // does this itself, unless the facts come with limits. After a failure they have no limits.
  virtual absl::Status AddQosLimits(v1::Facts& /*facts*/) const { return absl::OkStatus(); }

  // From the environment. Empty outside its jobs and hooks.
  virtual std::optional<OwnJob> FindOwnJob() const = 0;

  // The lines that make `change` to the job's script. A line that also holds other values takes
  // them from `all`, the sum of the advice, so that no two lines disagree.
  virtual std::vector<std::string> Directives(const v1::Facts& facts, const v1::Change& change,
                                              const v1::Change& all) const = 0;

  // The lines that submit just these tasks of the array, whose numbers ascend. Where one line
  // cannot name them all, the script is submitted once with each line.
  virtual std::vector<std::string> ArrayDirectives(const v1::Facts& /*facts*/,
                                                   const std::vector<uint32_t>& /*tasks*/) const {
    return {};
  }

  // The waiting and running jobs of one user, or of all. This can be a heavy query, so no node
  // makes it.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const = 0;

  // The running jobs of one user, where the controller can select them itself. Nodes call this.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListRunningJobs(uid_t /*uid*/) const {
    return absl::UnimplementedError("the scheduler cannot list only running jobs");
  }

  // Whether jobs can run on the host of this name.
  virtual bool HasNode(const std::string& name) const = 0;

  // Every host that runs jobs.
  virtual absl::StatusOr<std::vector<SchedulerHost>> ListHosts() const = 0;

  // The address of each of these hosts whose address is not its name.
  virtual absl::StatusOr<std::map<std::string, std::string>> FindAddresses(
      const std::vector<std::string>& /*hosts*/) const {
    return std::map<std::string, std::string>();
  }

  // The places, among the host's GPUs, of those that a job was given. Empty if it does not say.
  virtual absl::StatusOr<std::vector<uint32_t>> FindGpus(const std::string& /*job_id*/,
                                                         const std::string& /*host*/) const {
    return std::vector<uint32_t>();
  }

  // For `jobtop doctor`, as any user on any host: checks the hook, and the settings that matter.
  virtual std::vector<v1::Diagnosis> Diagnose() const = 0;

  // For the daemon on `host`: checks that its own queries work, and whatever else only root on a
  // node can see. Every node runs this at once, so it makes only a few light queries. It returns
  // only what is wrong.
  virtual std::vector<v1::Diagnosis> DiagnoseNode(const std::string& host) const = 0;

  // Whether a job is unknown from its end until accounting has caught up.
  virtual bool forgets_ended_jobs() const { return false; }

  // Whether FindJob can leave out the ended tasks of an array that it still holds.
  virtual bool forgets_ended_tasks() const { return false; }
};

}  // namespace jobtop
