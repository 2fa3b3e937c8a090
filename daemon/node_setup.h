// Making the parts of a node's daemon from its options.
#pragma once

#include <memory>
#include <vector>

#include "collectors/exits/task_events.h"
#include "daemon/options.h"
#include "daemon/runtime/events.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/node_context.h"
#include "gather/cluster.h"

namespace jobtop {

using Finders = std::vector<std::unique_ptr<JobFinder>>;

absl::StatusOr<NodeContext> DescribeNode(const DaemonOptions& options);
absl::StatusOr<Finders> MakeFinders(const DaemonOptions& options, const NodeContext& node,
                                    Events& events);
absl::StatusOr<std::unique_ptr<TaskEventSource>> TryTaskEvents(const DaemonOptions& options,
                                                               const NodeContext& node);

// Without `asks_scheduler`, the cluster has none, whatever the configuration says.
absl::StatusOr<Cluster::Shared> OpenCluster(Config config, bool asks_scheduler);

}  // namespace jobtop
