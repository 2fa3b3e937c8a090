// The answers about one job.
#pragma once

#include <functional>
#include <string>

#include "client/web/portal.h"
#include "gather/cluster.h"
#include "gather/run_list.h"

namespace jobtop {

// Changes a run before it is assessed.
using RunAmender = std::function<void(v1::Run&)>;

// Follows the job while it waits and runs, and ends with its summary. An array is gathered anew
// once in each of the scheduler's query intervals. `amend` may be null, and applies only while the
// job runs.
absl::StatusOr<PageSource> FollowJob(const Cluster::Shared& cluster, const std::string& id,
                                     const RunAmender& amend);

absl::StatusOr<PageSource> TakeStacks(const Cluster& cluster, const std::string& id);

// The page of these jobs, which have been assessed one by one.
absl::StatusOr<std::string> SummaryPageOf(const Cluster& cluster, ListedReport listed);

}  // namespace jobtop
