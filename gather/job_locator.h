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
  // `cluster` must outlive it. Without a scheduler, it plans for the cluster's fixed nodes.
  JobLocator(const Cluster& cluster, const Scheduler* scheduler)
      : cluster_(cluster), scheduler_(scheduler) {}
  explicit JobLocator(const Cluster& cluster) : JobLocator(cluster, cluster.scheduler()) {}

  // InvalidArgument if `typed_id` is no job id.
  absl::StatusOr<JobReference> ParseJobId(const std::string& typed_id) const;

  // Fails if the controller does not hold the job, or all that the id covers ended unstarted.
  absl::StatusOr<JobPlan> Locate(const std::string& typed_id) const;

  // The waiting and running jobs of `owner`, or of all; only those on `host`, if that is not empty.
  absl::StatusOr<JobPlan> LocateJobs(std::optional<uid_t> owner, const std::string& host) const;

  // Plans for those of `jobs` that have started. Nodes refuse unless the caller may see `owner`'s.
  JobPlan PlanFor(std::vector<v1::Facts> jobs, std::optional<uid_t> owner) const;

  // One job of a list, with no question to the scheduler about the job.
  JobPlan PlanForOne(const v1::Facts& facts) const;

  // Asks the scheduler for the owner's other jobs, and notes the hosts that they share.
  void NoteSharedHosts(JobQuestion& question) const;

  // The daemons of these hosts, in order. `wanted` says how recent each address must be.
  std::vector<NodeAddress> AddressesOf(const std::vector<std::string>& hosts,
                                       AddressBook::Wanted wanted = {}) const;

  // The scheduler's name for this machine, if jobs run on it and its daemon answers. Otherwise "".
  std::string ThisNode() const;

  // The job for which this process runs, under any scheduler.
  std::optional<OwnJob> FindOwnJob() const;

 private:
  JobReference Disambiguate(const std::string& typed_id, JobReference job) const;

  const Cluster& cluster_;
  const Scheduler* scheduler_;
};

// Empty if no source has named the job's owner.
std::optional<uid_t> OwnerOf(const v1::Facts& facts);

// Asks each of `nodes` about all of these jobs.
JobPlan PlanForNodes(std::vector<NodeAddress> nodes, const std::vector<std::string>& job_ids);

// The error for an id that no source knows.
absl::Status UnknownJob(const Scheduler& scheduler, const std::string& id);

}  // namespace jobtop
