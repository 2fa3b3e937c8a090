#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/current.h"
#include "daemon/queries/access.h"
#include "daemon/queries/run_queries.h"
#include "gather/cluster.h"
#include "jobtop/v1/tree_service.pb.h"

namespace jobtop {

// Decides which nodes a daemon calls for a user. Only the scheduler's word counts, both on which
// nodes there are and on their addresses. Thread-safe.
class ForwardingRule {
 public:
  // All three arguments must outlive this object.
  ForwardingRule(RunQueries& runs, Access& access, const Current<const Cluster>& cluster)
      : runs_(runs), access_(access), cluster_(cluster) {}

  // Returns the address of each of the request's nodes, or the error that TreeService.Gather
  // describes. It can block on the scheduler.
  absl::StatusOr<std::vector<NodeAddress>> Locate(uid_t caller, const v1::GatherRequest& request);

 private:
  // Returns the cluster's scheduler if it knows all of `nodes`, and otherwise null.
  const Scheduler* SchedulerOfAll(const Cluster& cluster, const std::vector<std::string>& nodes)
      ABSL_LOCKS_EXCLUDED(mutex_);

  RunQueries& runs_;
  Access& access_;
  const Current<const Cluster>& cluster_;
  absl::Mutex mutex_;
  std::set<std::string> cluster_nodes_ ABSL_GUARDED_BY(mutex_);
  double next_listing_uptime_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
