#include "daemon/queries/forwarding_rule.h"

#include <algorithm>

#include "gather/job_locator.h"
#include "gather/tree/questions.h"
#include "schedulers/registry/registry.h"

namespace jobtop {

const Scheduler* ForwardingRule::SchedulerOfAll(const Cluster& cluster,
                                                const std::vector<std::string>& nodes) {
  const Config::Scheduler& config = cluster.config().scheduler;
  const Scheduler* scheduler = DetectScheduler(cluster.known_schedulers(), config);
  if (scheduler == nullptr) return nullptr;
  const absl::MutexLock lock(&mutex_);
  const auto is_known = [this](const std::string& node) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return cluster_nodes_.contains(node);
  };
  if (!std::ranges::all_of(nodes, is_known) && Uptime() >= next_listing_uptime_) {
    next_listing_uptime_ = Uptime() + config.query_interval_seconds;
    cluster_nodes_.clear();
    for (SchedulerHost& host : scheduler->ListHosts().value_or(std::vector<SchedulerHost>()))
      cluster_nodes_.insert(std::move(host.name));
  }
  return std::ranges::all_of(nodes, is_known) ? scheduler : nullptr;
}

absl::StatusOr<std::vector<NodeAddress>> ForwardingRule::Locate(uid_t caller,
                                                                const v1::GatherRequest& request) {
  const std::shared_ptr<const Cluster> cluster = cluster_.get();
  const std::vector<std::string> nodes(request.nodes().begin(), request.nodes().end());
  absl::Status refusal = absl::PermissionDeniedError(
      "jobtopd gathers the nodes of several jobs only for support staff");
  if (const std::string job_id = OnlyJobOf(request); !job_id.empty()) {
    absl::StatusOr<std::vector<NodeAddress>> of_job = runs_.LocateNodes(caller, job_id, nodes);
    if (of_job.ok()) return of_job;
    refusal = of_job.status();
  }
  const Scheduler* scheduler = access_.SeesAll(caller) ? SchedulerOfAll(*cluster, nodes) : nullptr;
  if (scheduler == nullptr) return refusal;
  return JobLocator(*cluster, scheduler).AddressesOf(nodes);
}

}  // namespace jobtop
