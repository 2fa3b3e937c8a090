// The users' side of a scheduler: its ids, queries, hooks and directives.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/status.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/diagnosis.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/waste.h"

namespace jobtop {

// A job id that a user typed.
struct JobReference {
  std::string id;    // The id as the scheduler's commands take it, without a step.
  std::string step;  // Empty unless the user named a step.
  // The best guess at the id under which nodes know the job, for when the scheduler cannot be
  // asked.
  std::string node_id;
};

// The job for which this process runs, as a script or a hook.
struct OwnJob {
  std::string job_id;  // The id under which nodes know the job.
  std::string queue;
  std::string user;
  std::optional<uint32_t> wait_status;  // The script's, if the hook is told it.
  bool is_on_every_node = false;        // The same hook runs on the job's other nodes.
  // The job's first node, if this process runs elsewhere, as on the controller.
  std::string first_host;
  // The state that says why the scheduler ended the job, if the hook is told that.
  v1::JobState verdict = v1::JOB_STATE_UNSPECIFIED;
};

// A host on which the scheduler runs jobs.
struct SchedulerHost {
  std::string name;
  bool is_up = true;  // False if the scheduler knows that it is down or powered off.
};

// Asks one scheduler about its jobs and hosts, and writes its directives. A function that is not
// pure virtual has a default that suits a scheduler without that feature. Queries run the
// scheduler's commands, and block up to a deadline. An error is one line for the user: the cause, a
// semicolon, and what to do. A failed query is never reported as an empty answer. Unimplemented
// means that the scheduler or the site has no such source. Thread-safe.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Returns the name in records, such as "slurm". It is the same as in SchedulerModule.
  virtual std::string name() const = 0;

  // Returns the name in a sentence, such as "Slurm".
  virtual std::string title() const = 0;

  // Returns the path of the scheduler's main command, if this host has it.
  virtual std::optional<std::string> FindCommand() const = 0;

  // Returns whether this host is set up for a cluster of this scheduler, as far as files and
  // variables show.
  virtual bool IsConfigured() const { return false; }

  // Returns whether the command that FindCommand found is this scheduler's, where several have one
  // of that name. This may run the command.
  virtual bool OwnsCommand() const { return true; }

  // Parses an id. The result is empty if `typed` is not in any of the scheduler's spellings.
  virtual std::optional<JobReference> ParseJobId(absl::string_view typed) const = 0;

  // Returns an entry for each array task or component that the id covers and the controller still
  // holds. The result is empty if the controller holds none, or hides them from the caller. Nodes
  // call this, so it must never make the controller send its whole table of jobs.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const = 0;

  // Returns every run with that id in the scheduler's accounting, the oldest first.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindAccounted(const JobReference& /*job*/) const {
    return absl::UnimplementedError("the scheduler has no accounting that jobtop can ask");
  }

  // Passes what FindAccounted returns to `sink`. A scheduler whose arrays can be very large
  // overrides this, so that it need not hold them. It can fail after it has passed on some runs.
  virtual absl::Status ReadAccounted(const JobReference& job,
                                     const std::function<void(v1::Facts)>& sink) const {
    ASSIGN_OR_RETURN(std::vector<v1::Facts> runs, FindAccounted(job));
    for (v1::Facts& facts : runs) sink(std::move(facts));
    return absl::OkStatus();
  }

  // Returns the facts of many jobs that have ended, given the ids under which nodes know them. The
  // result can hold other jobs too. This can be a heavy query, so only the archive makes it.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindManyEnded(
      const std::vector<std::string>& /*job_ids*/) const {
    return absl::UnimplementedError("the scheduler cannot be asked about many jobs at once");
  }

  // Adds what FindJob leaves out to save queries: the allocation on each host, and the queue's
  // limits. What the scheduler declines to tell stays unknown. This fails if the scheduler could
  // not be asked.
  virtual absl::Status AddDetails(v1::Facts& /*facts*/) const { return absl::OkStatus(); }

  // Narrows the limits of the job's queue, which `facts` must have, to those of its QOS. AddDetails
  // does this itself, unless the facts come with limits. After a failure the facts have no limits.
  virtual absl::Status AddQosLimits(v1::Facts& /*facts*/) const { return absl::OkStatus(); }

  // Returns the job that this process's environment names, or nothing outside the scheduler's jobs
  // and hooks.
  virtual std::optional<OwnJob> FindOwnJob() const { return std::nullopt; }

  // Returns the lines that make `change` to the job's script. A line that also holds other values
  // takes them from `all`, the sum of all the advice, so that no two lines disagree.
  virtual std::vector<std::string> Directives(const v1::Facts& /*facts*/,
                                              const v1::Change& /*change*/,
                                              const v1::Change& /*all*/) const {
    return {};
  }

  // Returns the lines that submit just these tasks of the array, whose numbers ascend. Where one
  // line cannot name them all, the user submits the script once with each line.
  virtual std::vector<std::string> ArrayDirectives(const v1::Facts& /*facts*/,
                                                   const std::vector<uint32_t>& /*tasks*/) const {
    return {};
  }

  // Returns the waiting and running jobs of one user, or of all users. This can be a heavy query,
  // so no node makes it.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const = 0;

  // Returns the running jobs of one user, if the controller can select them itself. Nodes call
  // this.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListRunningJobs(uid_t /*uid*/) const {
    return absl::UnimplementedError("the scheduler cannot list only running jobs");
  }

  // Returns whether jobs can run on the host of this name.
  virtual bool HasNode(const std::string& name) const = 0;

  // Returns every host that runs jobs.
  virtual absl::StatusOr<std::vector<SchedulerHost>> ListHosts() const = 0;

  // Returns what all the hosts have together, as the scheduler counts it.
  virtual absl::StatusOr<ClusterSize> FindClusterSize() const {
    return absl::UnimplementedError("the scheduler does not say how large the cluster is");
  }

  // Returns the address of each of these hosts whose address is not its name.
  virtual absl::StatusOr<std::map<std::string, std::string>> FindAddresses(
      const std::vector<std::string>& /*hosts*/) const {
    return std::map<std::string, std::string>();
  }

  // Whether the scheduler can say which GPUs a job was given. If so, FindGpus returns their indices
  // among the host's GPUs. Those follow either the PCI bus or the numbers of the device files.
  virtual bool names_gpus() const { return false; }
  virtual absl::StatusOr<std::vector<uint32_t>> FindGpus(const std::string& /*job_id*/,
                                                         const std::string& /*host*/) const {
    return std::vector<uint32_t>();
  }
  virtual bool NumbersGpusByDeviceFile(const std::string& /*host*/) const { return false; }

  // Checks the hook and the settings that matter, for `jobtop doctor`. Any user may call this on
  // any host.
  virtual std::vector<v1::Diagnosis> Diagnose() const { return {}; }

  // Checks that the queries of the daemon on `host` work, and whatever else only root on a node can
  // see. Every node runs this at once, so it makes only a few light queries. It returns only what
  // is wrong.
  virtual std::vector<v1::Diagnosis> DiagnoseNode(const std::string& /*host*/) const { return {}; }

  // Returns whether no query finds a job between its end and its arrival in accounting.
  virtual bool forgets_ended_jobs() const { return false; }

  // Returns whether FindJob can leave out the ended tasks of an array that the controller still
  // holds.
  virtual bool forgets_ended_tasks() const { return false; }
};

}  // namespace jobtop
