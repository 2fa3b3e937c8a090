// Plans a view of all the running jobs of a cluster.
#pragma once

#include <sys/types.h>

#include <optional>

#include "absl/status/statusor.h"
#include "gather/cluster.h"
#include "gather/job_plan.h"

namespace jobtop {

// Whether nodes will show this process the jobs of all users, as far as this host can tell.
bool CallerSeesAll(const Config& config);
bool UserSeesAll(const Config& config, uid_t user);

// Plans for the running jobs of `owner`, or of all users. It makes one query for the jobs. What
// else it asks the scheduler, about its nodes and queues, is kept for the next call.
absl::StatusOr<JobPlan> PlanOverview(const Cluster::Shared& cluster, std::optional<uid_t> owner);

}  // namespace jobtop
