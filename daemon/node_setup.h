// Builds what a node's sampler needs from the daemon's options.
#pragma once

#include <memory>
#include <vector>

#include "collectors/exits/task_events.h"
#include "daemon/options.h"
#include "daemon/runtime/events.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/node_context.h"
#include "daemon/sampling/profile/profiler.h"
#include "gather/cluster.h"

namespace jobtop {

using Finders = std::vector<std::unique_ptr<JobFinder>>;

// Opens /proc, and reads the machine's size. Fails only if /proc cannot be opened.
absl::StatusOr<NodeContext> DescribeNode(const DaemonOptions& options);
// Returns the finder of `jobtop run`, or else those of a scheduler's jobs. `events` must outlive
// them.
absl::StatusOr<Finders> MakeFinders(const DaemonOptions& options, const NodeContext& node,
                                    Events& events);
// Starts to listen for exit records. If that fails, the status says why, and the daemon can go on
// without them. The status is Cancelled if the configuration turns them off.
absl::StatusOr<std::unique_ptr<TaskEventSource>> TryTaskEvents(const DaemonOptions& options,
                                                               const NodeContext& node);

// Gets the clocks with which jobs are profiled, which can take a few seconds. If that fails, the
// status says why, and the daemon can go on without them. It is Cancelled if they are turned off.
absl::StatusOr<std::unique_ptr<Profiler>> TryProfiler(const DaemonOptions& options,
                                                      const NodeContext& node);

// Opens the cluster as a node's daemon sees it, with short timeouts and no relay. Without
// `asks_scheduler` the cluster has no scheduler, whatever the configuration says.
absl::StatusOr<Cluster::Shared> OpenCluster(Config config, bool asks_scheduler);

}  // namespace jobtop
