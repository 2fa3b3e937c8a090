#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "gather/address_cache.h"
#include "gather/archive_client.h"
#include "gather/node_caller.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// The things that a program can talk to: schedulers, the daemons on nodes, and the archive. A
// Cluster only holds them; JobLocator and GatherRuns ask them about jobs. Thread-safe.
class Cluster {
 public:
  using Shared = std::shared_ptr<const Cluster>;

  // The cluster for a command. With `nodes`, only those are asked about jobs, and no scheduler or
  // archive.
  // With `for_user`, the daemons answer as they would that user, but the scheduler does not.
  static absl::StatusOr<Shared> Open(const Config& config, const std::vector<std::string>& nodes,
                                     std::optional<uid_t> for_user = std::nullopt);

  // The cluster for a command that asks only the daemon at `socket`, which may be a node's or the
  // archive's.
  static absl::StatusOr<Shared> AtSocket(const std::string& socket, const Config& config);

  // A cluster of which only the archive is asked: the configured one, or the one at `socket`.
  static absl::StatusOr<Shared> InArchive(const Config& config,
                                          const std::optional<std::string>& socket);

  // The cluster for a daemon. No scheduler is detected, because each job's records name its
  // scheduler, whose commands may be on a file system that is not mounted yet.
  static absl::StatusOr<Shared> ForDaemon(const Config& config);

  // Programs use the functions above. Tests use this, with schedulers of their own.
  Cluster(Config config, std::vector<std::unique_ptr<Scheduler>> schedulers, const CallSeal& seal,
          std::vector<NodeAddress> archive);

  const Config& config() const { return config_; }
  // The user for whom the daemons are asked, if that is not the owner of this process.
  std::optional<uid_t> for_user() const { return for_user_; }
  const NodeCaller& nodes() const { return nodes_; }
  const ArchiveClient& archive() const { return archive_; }
  AddressCache& addresses() const { return addresses_; }

  // The scheduler that a command asks. Null if there is none.
  const Scheduler* scheduler() const { return scheduler_; }

  // Every scheduler that jobtop knows, installed or not.
  const std::vector<std::unique_ptr<Scheduler>>& known_schedulers() const { return schedulers_; }

  // The scheduler of this name, unless the configuration rules it out. This never blocks.
  const Scheduler* AllowedScheduler(const std::string& name) const;

  // The daemons that are asked without a scheduler: those that were chosen, or else the local one.
  const std::vector<NodeAddress>& fixed_nodes() const { return fixed_nodes_; }

  bool is_only_in_archive() const { return is_only_in_archive_; }

  // Whether the user has named the fixed nodes, with --nodes or --socket.
  bool has_chosen_nodes() const { return has_chosen_nodes_; }

 private:
  static absl::StatusOr<std::shared_ptr<Cluster>> Make(
      const Config& config, const std::string& socket, std::vector<NodeAddress> archive,
      std::optional<uid_t> for_user = std::nullopt);

  const Config config_;
  const std::optional<uid_t> for_user_;
  const std::vector<std::unique_ptr<Scheduler>> schedulers_;
  const NodeCaller nodes_;
  const ArchiveClient archive_;
  mutable AddressCache addresses_;
  const Scheduler* scheduler_ = nullptr;
  std::vector<NodeAddress> fixed_nodes_;
  bool has_chosen_nodes_ = false;
  bool is_only_in_archive_ = false;
};

}  // namespace jobtop
