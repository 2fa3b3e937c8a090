// The options that say which configuration to read and whom to ask.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/option_list.h"
#include "common/config.h"
#include "gather/cluster.h"

namespace jobtop {

struct ClusterOptions {
  std::optional<std::string> config_path;
  std::vector<std::string> nodes;
  std::optional<std::string> socket;
  std::optional<std::string> cluster_name;
};

// Adds --config.
void AddConfigOption(OptionList& list, std::optional<std::string>& config_path);

// Adds --config, --nodes and --socket, for a command that asks daemons and no scheduler.
void AddDaemonOptions(OptionList& list, ClusterOptions& options);

// Adds --cluster.
void AddClusterNameOption(OptionList& list, ClusterOptions& options);

// Adds all four.
void AddClusterOptions(OptionList& list, ClusterOptions& options);

// Loads the configuration as LoadConfig does. If the site's own file has a mistake, an ordinary
// user cannot correct it, so the error tells that user to go to the administrators.
absl::StatusOr<Config> LoadClientConfig(const ClusterOptions& options);

// Loads the configuration with LoadClientConfig, and opens the cluster that the options choose.
absl::StatusOr<Cluster::Shared> OpenCluster(const ClusterOptions& options);

// Opens the cluster with a configuration that the caller has loaded.
absl::StatusOr<Cluster::Shared> OpenCluster(const ClusterOptions& options, Config config);

// Works as OpenCluster does, for a command about finished jobs. Here --cluster can also name a
// cluster that only the archive knows.
absl::StatusOr<Cluster::Shared> OpenClusterForHistory(const ClusterOptions& options);

}  // namespace jobtop
