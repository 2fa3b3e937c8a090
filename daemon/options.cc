#include "daemon/options.h"

#include <unistd.h>

#include "common/command_line.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/version.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

struct Overrides {
  std::optional<std::string> socket;
  std::optional<std::string> listen;
  std::optional<std::string> interval;
  std::optional<std::string> node_name;
  std::optional<std::string> state_dir;
  std::optional<std::string> metrics_listen;
  std::optional<std::string> config_path;
  bool has_no_profile = false;
  bool has_no_gpus = false;
};

// The default is used only where it has been made, by systemd or by hand.
std::string ChooseStateFolder(const std::string& configured) {
  constexpr const char* kDefault = "/var/lib/jobtop";
  if (configured.empty()) return access(kDefault, F_OK) == 0 ? kDefault : "";
  return configured == "none" ? "" : configured;
}

// The archive can share a host with a node's daemon, and a configuration file.
absl::Status AdaptForArchive(const Overrides& overrides, Config& config) {
  if (overrides.metrics_listen)
    return absl::InvalidArgumentError("--metrics-listen: the archive has no metrics");
  if (overrides.state_dir == "none")
    return absl::InvalidArgumentError("--state-dir: the archive needs a folder");
  config.archive.directory = overrides.state_dir.value_or(config.archive.directory);
  config.daemon.socket = "/run/jobtop-archive/archive.sock";
  config.daemon.listen.clear();
  config.tls.listen = config.archive.tls_listen;
  config.metrics.listen.clear();
  return absl::OkStatus();
}

absl::Status ApplyOverrides(const Overrides& overrides, Config& config) {
  if (overrides.has_no_gpus) config.gpu.enabled = false;
  Config::Daemon& daemon = config.daemon;
  daemon.socket = overrides.socket.value_or(daemon.socket);
  if (overrides.has_no_profile) daemon.profile = false;
  if (overrides.listen) {
    RETURN_IF_ERROR(ForOption("--listen", ParseHostPort(*overrides.listen)).status());
    daemon.listen = *overrides.listen;
  }
  if (overrides.interval) {
    ASSIGN_OR_RETURN(daemon.interval_seconds,
                     ForOption("--interval", ParseInterval(*overrides.interval)));
  }
  if (overrides.node_name) {
    RETURN_IF_ERROR(ForOption("--node-name", ParseHostPort(*overrides.node_name)).status());
    daemon.node_name = *overrides.node_name;
  }
  if (daemon.node_name.empty()) daemon.node_name = ShortHostName();
  return absl::OkStatus();
}

absl::StatusOr<Config> LoadWithOverrides(const Overrides& overrides, bool is_archive,
                                         bool is_private) {
  Config config;
  // The site's settings are for its own daemons, not for a user's private one.
  if (!is_private) {
    ASSIGN_OR_RETURN(config, LoadConfig(overrides.config_path, CheckSchedulerName));
    if (overrides.state_dir == "")
      return absl::InvalidArgumentError("--state-dir: name a folder, or none");
    config.store.directory =
        ChooseStateFolder(overrides.state_dir.value_or(config.store.directory));
    if (is_archive) RETURN_IF_ERROR(AdaptForArchive(overrides, config));
  }
  if (overrides.metrics_listen) {
    RETURN_IF_ERROR(
        ForOption("--metrics-listen", ParseHostPort(*overrides.metrics_listen)).status());
    config.metrics.listen = *overrides.metrics_listen;
  }
  RETURN_IF_ERROR(ApplyOverrides(overrides, config));
  return config;
}

}  // namespace

absl::StatusOr<std::optional<DaemonOptions>> ParseDaemonOptions(int argc, char** argv) {
  CLI::App app("Measures the batch jobs on this node, and serves the figures to jobtop.",
               "jobtopd");
  app.set_help_flag("-h,--help", "Prints this help.");
  app.set_version_flag("--version", "jobtopd " + Version(), "Prints jobtopd's version and commit.");
  DaemonOptions options;
  Overrides overrides;
  app.add_option("--config", overrides.config_path,
                 "Reads this configuration file. The default is\n/etc/jobtop/jobtop.toml.")
      ->type_name("FILE");
  app.add_option("--socket", overrides.socket,
                 "Listens on this Unix socket. The default is\n/run/jobtop/jobtopd.sock.")
      ->type_name("PATH");
  app.add_option("--listen", overrides.listen,
                 "Listens for other hosts at [HOST][:PORT], or at\nnone. The default is port 9310.")
      ->type_name("ADDR");
  app.add_option(
         "--metrics-listen", overrides.metrics_listen,
         "Serves /metrics at [HOST][:PORT], which is off by\ndefault. The usual port is 9313.")
      ->type_name("ADDR");
  app.add_option(
         "--state-dir", overrides.state_dir,
         "Stores jobs in this folder, or in none. The\ndefault is /var/lib/jobtop, if it exists.")
      ->type_name("DIR");
  app.add_option("--interval", overrides.interval, "Samples this often. The default is 2s.")
      ->type_name("TIME");
  app.add_option("--node-name", overrides.node_name,
                 "Gives the scheduler's name for this node. The\ndefault is the short host name.")
      ->type_name("NAME");
  app.add_option("--proc-root", options.proc_root, "Reads procfs here instead of /proc.")
      ->type_name("DIR");
  app.add_option("--sys-root", options.sys_root, "Reads sysfs here instead of /sys.")
      ->type_name("DIR");
  app.add_option("--cgroup-root", options.cgroup_root,
                 "Reads cgroups here instead of fs/cgroup in sysfs.")
      ->type_name("DIR");
  CLI::Option* archive = app.add_flag("--archive", options.is_archive,
                                      "Keeps the cluster's finished jobs, and measures\nnothing.");
  app.add_flag(
         "--copy-to-database", options.copies_to_database,
         "Copies the archive's SQLite file into the\nPostgreSQL of archive.database, and exits.")
      ->needs(archive);
  app.add_flag("--verbose", options.verbose, "Logs the end of every job.");
  app.add_option("--run-channel", options.run_channel)->group("");
  app.add_flag("--no-profile", overrides.has_no_profile)->group("");
  app.add_flag("--no-gpus", overrides.has_no_gpus)->group("");
  ASSIGN_OR_RETURN(const bool proceed, ParseArguments(app, argc, argv));
  if (!proceed) return std::nullopt;

  options.load_config = std::bind_front(LoadWithOverrides, overrides, options.is_archive,
                                        options.run_channel.has_value());
  ASSIGN_OR_RETURN(options.config, options.load_config());
  if (options.cgroup_root.empty()) options.cgroup_root = options.sys_root + "/fs/cgroup";
  return options;
}

}  // namespace jobtop
