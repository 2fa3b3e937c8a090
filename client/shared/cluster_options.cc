#include "client/shared/cluster_options.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

absl::StatusOr<std::vector<std::string>> ParseNodes(const std::string& text) {
  ASSIGN_OR_RETURN(std::vector<std::string> nodes, ExpandHostList(text));
  if (nodes.empty()) return absl::InvalidArgumentError("name at least one node, as in n[1-4]");
  return nodes;
}

// Slurm also takes "all" and lists of clusters, but jobtop asks only one cluster at a time.
bool NamesOneCluster(const std::string& text) {
  return !text.empty() && text != "all" && !absl::StrContains(text, ',');
}

absl::Status CheckClusterName(const ClusterOptions& options) {
  if (!options.cluster_name) return absl::OkStatus();
  if (!options.nodes.empty()) return NotTogether("--cluster", "--nodes");
  if (NamesOneCluster(*options.cluster_name)) return absl::OkStatus();
  return absl::InvalidArgumentError("--cluster takes the name of one cluster");
}

}  // namespace

void AddConfigOption(OptionList& list, std::optional<std::string>& config_path) {
  list.AddText({"--config", "FILE",
                "Reads this configuration file. The default is the file that JOBTOP_CONFIG names, "
                "or else /etc/jobtop/jobtop.toml."},
               config_path);
}

void AddDaemonOptions(OptionList& list, ClusterOptions& options) {
  AddConfigOption(list, options.config_path);
  list.AddValue({"--nodes", "LIST",
                 "Asks the daemons on these nodes, such as n[01-04],gpu1, and does not ask the "
                 "scheduler where a job runs."},
                ParseNodes, options.nodes);
  list.AddText({"--socket", "PATH", "Asks only the daemon at this Unix socket."}, options.socket);
  list.AddCheck([&options] {
    return options.socket && !options.nodes.empty() ? NotTogether("--socket", "--nodes")
                                                    : absl::OkStatus();
  });
}

void AddClusterNameOption(OptionList& list, ClusterOptions& options) {
  list.AddText(
      {"-M,--cluster", "NAME",
       "Asks about this cluster, which is one of Slurm's or, for finished jobs, one in the "
       "archive. The default is the one that SLURM_CLUSTERS names, or else this host's own."},
      options.cluster_name);
  list.AddCheck([&options] { return CheckClusterName(options); });
}

void AddClusterOptions(OptionList& list, ClusterOptions& options) {
  AddDaemonOptions(list, options);
  AddClusterNameOption(list, options);
}

absl::StatusOr<Config> LoadClientConfig(const ClusterOptions& options) {
  absl::StatusOr<Config> config = LoadConfig(options.config_path, CheckSchedulerName);
  const bool can_correct_it =
      options.config_path || !Environment("JOBTOP_CONFIG").empty() || geteuid() == 0;
  if (config.ok() || can_correct_it) return config;
  return absl::Status(
      config.status().code(),
      absl::StrCat("the cluster's settings for jobtop have a mistake (", CauseOf(config.status()),
                   "); jobs are not affected, but tell the cluster's administrators"));
}

absl::StatusOr<Cluster::Shared> OpenCluster(const ClusterOptions& options) {
  ASSIGN_OR_RETURN(Config config, LoadClientConfig(options));
  return OpenCluster(options, std::move(config));
}

absl::StatusOr<Cluster::Shared> OpenCluster(const ClusterOptions& options, Config config) {
  if (options.socket && options.cluster_name) {
    return absl::InvalidArgumentError(
        "--cluster can be used with --socket only to ask an archive about finished jobs; give only "
        "one");
  }
  if (options.socket) return Cluster::AtSocket(*options.socket, config);
  config.scheduler.cluster = options.cluster_name.value_or(ClusterInEnvironment());
  ASSIGN_OR_RETURN(Cluster::Shared cluster, Cluster::Open(config, options.nodes));
  if (config.scheduler.cluster.empty()) return cluster;
  const absl::Status can_choose = CheckAsksOtherClusters(cluster->scheduler());
  if (can_choose.ok()) return cluster;
  if (options.cluster_name) return can_choose;
  // The variable means nothing to the scheduler here, so the archive must not heed it either.
  config.scheduler.cluster.clear();
  return Cluster::Open(config, options.nodes);
}

absl::StatusOr<Cluster::Shared> OpenClusterForHistory(const ClusterOptions& options) {
  ASSIGN_OR_RETURN(Config config, LoadClientConfig(options));
  absl::StatusOr<Cluster::Shared> cluster = OpenCluster(options, config);
  const bool has_archive = options.socket || !config.archive.addresses.empty();
  if (cluster.ok() || !options.cluster_name || !has_archive) return cluster;
  config.scheduler.cluster = *options.cluster_name;
  if (!options.socket && config.scheduler.cluster == OwnClusterName(config))
    return Cluster::Open(config, {});
  return Cluster::InArchive(config, options.socket);
}

}  // namespace jobtop
