#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gather/cluster.h"
#include "model/node_answers.h"

namespace jobtop {

// Asks the scheduler and the nodes how some jobs are doing now, since an alert must not rest on a
// checkpoint that is minutes old. `archived` has the archive's records of each job, by the id under
// which nodes know it. The result has no entry for a job that is not running or suspended. Fails if
// the scheduler cannot be asked.
absl::StatusOr<std::map<std::string, v1::Run>> GatherRunningJobs(
    const Cluster& cluster, const std::map<std::string, std::vector<NodeAnswer>>& archived);

}  // namespace jobtop
