#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"

namespace jobtop {

struct DaemonOptions {
  // The configuration with the command line applied, and the node's name and folder filled in.
  Config config;
  std::function<absl::StatusOr<Config>()> load_config;  // Reads the configuration again.
  std::string proc_root = "/proc";
  std::string sys_root = "/sys";
  std::string cgroup_root;
  bool verbose = false;
  bool is_archive = false;
  bool copies_to_database = false;
  std::optional<int> run_channel;  // Set under `jobtop run`: see common/run_channel.h.
};

// Reads the command line and the configuration file. Returns nothing after printing the help or the
// version.
absl::StatusOr<std::optional<DaemonOptions>> ParseDaemonOptions(int argc, char** argv);

}  // namespace jobtop
