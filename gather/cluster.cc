#include "gather/cluster.h"

#include "common/posix.h"
#include "common/status.h"
#include "rpc/dial.h"
#include "rpc/node_calls.h"
#include "schedulers/registry/registry.h"

namespace jobtop {

Cluster::Cluster(Config config, std::vector<std::unique_ptr<Scheduler>> schedulers,
                 const CallSeal& seal, std::vector<NodeAddress> archive)
    : config_(std::move(config)),
      for_user_(seal.acts_for()),
      schedulers_(std::move(schedulers)),
      nodes_(config_, seal),
      archive_(std::move(archive), config_, seal) {}

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Make(const Config& config,
                                                       const std::string& socket,
                                                       std::vector<NodeAddress> archive,
                                                       std::optional<uid_t> for_user) {
  RETURN_IF_ERROR(UnixAddress(socket).status());
  ASSIGN_OR_RETURN(const CallSeal seal, CallSeal::Create(config.auth));
  auto cluster =
      std::make_shared<Cluster>(config, AllSchedulers(config.scheduler),
                                for_user ? seal.ActingFor(*for_user) : seal, std::move(archive));
  cluster->fixed_nodes_ = {{.name = ShortHostName(), .socket = socket}};
  return cluster;
}

absl::StatusOr<Cluster::Shared> Cluster::ForDaemon(const Config& config) {
  return Make(config, config.daemon.socket, {});
}

absl::StatusOr<Cluster::Shared> Cluster::AtSocket(const std::string& socket, const Config& config) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster,
                   Make(config, socket, {{.name = ShortHostName(), .socket = socket}}));
  cluster->has_chosen_nodes_ = true;
  return cluster;
}

absl::StatusOr<Cluster::Shared> Cluster::InArchive(const Config& config,
                                                   const std::optional<std::string>& socket) {
  std::vector<NodeAddress> archive = ArchiveAddresses(config);
  if (socket) archive = {{.name = ShortHostName(), .socket = *socket}};
  ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster,
                   Make(config, socket.value_or(config.daemon.socket), std::move(archive)));
  cluster->fixed_nodes_.clear();
  cluster->is_only_in_archive_ = true;
  return cluster;
}

absl::StatusOr<Cluster::Shared> Cluster::Open(const Config& config,
                                              const std::vector<std::string>& nodes,
                                              std::optional<uid_t> for_user) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster,
                   Make(config, config.daemon.socket, ArchiveAddresses(config), for_user));
  if (nodes.empty()) {
    cluster->scheduler_ = DetectScheduler(cluster->schedulers_, config.scheduler);
    return cluster;
  }
  cluster->has_chosen_nodes_ = true;
  cluster->fixed_nodes_.clear();
  for (const std::string& node : nodes)
    cluster->fixed_nodes_.push_back(cluster->nodes_.AddressOf(node, node));
  return cluster;
}

const Scheduler* Cluster::AllowedScheduler(const std::string& name) const {
  if (!config_.scheduler.name.empty() && config_.scheduler.name != name) return nullptr;
  for (const std::unique_ptr<Scheduler>& scheduler : schedulers_) {
    if (scheduler->name() == name) return scheduler.get();
  }
  return nullptr;
}

}  // namespace jobtop
