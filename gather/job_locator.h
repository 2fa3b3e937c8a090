#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gather/cluster.h"
#include "gather/job_plan.h"

namespace jobtop {

// Works out which nodes to ask about which jobs, from what the scheduler says now. Calls block up
// to the configured timeouts. Thread-safe.
class JobLocator {
 public:
  // `cluster` must outlive the locator. Without a scheduler, plans are for the cluster's fixed
  // nodes.
  JobLocator(const Cluster& cluster, const Scheduler* scheduler)
      : cluster_(cluster), scheduler_(scheduler) {}
  explicit JobLocator(const Cluster& cluster) : JobLocator(cluster, cluster.scheduler()) {}

  // Returns InvalidArgument if `typed_id` is not a job id.
  absl::StatusOr<JobReference> ParseJobId(const std::string& typed_id) const;

  // Plans for the job with this id. Fails if the controller does not hold the job, or if everything
  // that the id covers ended without starting.
  absl::StatusOr<JobPlan> Locate(const std::string& typed_id) const;

  // Plans for the waiting and running jobs of `owner`, or of all users. If `host` is not empty,
  // only the jobs on that host count.
  absl::StatusOr<JobPlan> LocateJobs(std::optional<uid_t> owner, const std::string& host) const;

  // Plans for those of `jobs` that have started. Nodes refuse the plan's calls unless the caller
  // may see `owner`'s jobs.
  JobPlan PlanFor(std::vector<v1::Facts> jobs, std::optional<uid_t> owner) const;

  // Plans for one job of a list, without asking the scheduler about the job again.
  JobPlan PlanForOne(const v1::Facts& facts) const;

  // Asks the scheduler for the owner's other jobs, and notes the hosts that they share.
  void NoteSharedHosts(JobQuestion& question) const;

  // The daemons of these hosts, in order. `wanted` says how recent each address must be.
  std::vector<NodeAddress> AddressesOf(const std::vector<std::string>& hosts,
                                       AddressCache::Wanted wanted = {}) const;

  // The scheduler's name for this machine, if jobs run on it and its daemon answers. Otherwise "".
  std::string ThisNode() const;

  // The job for which this process runs, under any scheduler.
  std::optional<OwnJob> FindOwnJob() const;

 private:
  JobReference Disambiguate(const std::string& typed_id, JobReference job) const;

  const Cluster& cluster_;
  const Scheduler* scheduler_;
};

// The job's owner, or nothing if no source has named one.
std::optional<uid_t> OwnerOf(const v1::Facts& facts);

// A plan that asks each of `nodes` about all of these jobs.
JobPlan PlanForNodes(std::vector<NodeAddress> nodes, const std::vector<std::string>& job_ids);

// Splits a plan into plans for different nodes. A daemon gathers only nodes that it knows to be one
// attempt's, so each large attempt gets a plan of its own, unless its nodes have other jobs in the
// plan too. The plans have no question.
std::vector<JobPlan> SplitByAttempt(JobPlan plan);

// The error for an id that no source knows.
absl::Status UnknownJob(const Scheduler& scheduler, const std::string& id);

}  // namespace jobtop
