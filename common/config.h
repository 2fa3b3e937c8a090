// The one configuration file of both programs. docs/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace jobtop {

struct Config {
  struct Daemon {
    std::string socket = "/run/jobtop/jobtopd.sock";
    std::string listen;     // Empty for every address.
    std::string node_name;  // Empty for the short host name.
    double interval_seconds = 2;
  } daemon;

  struct Store {
    std::string directory;
    uint64_t max_bytes = 64'000'000;
    double max_age_seconds = 30 * 86400;
  } store;

  struct Network {
    uint16_t port = 9310;
    std::string host_suffix;
    double timeout_seconds = 2;
  } network;

  struct Auth {
    std::string munge_socket;  // Empty for MUNGE's own default.
    std::string service_user;
    std::vector<std::string> support_groups;
  } auth;

  struct Scheduler {
    double timeout_seconds = 5;
  } scheduler;
};

// Parses TOML. An error names `path`, the line and the cause. Unknown keys are errors.
absl::StatusOr<Config> ParseConfig(absl::string_view text, const std::string& path);

// Reads `path`, or else $JOBTOP_CONFIG, or else /etc/jobtop/jobtop.toml. Only the last may be
// absent, which gives the defaults.
absl::StatusOr<Config> LoadConfig(const std::optional<std::string>& path);

// Parses a sampling interval and checks its range.
absl::StatusOr<double> ParseInterval(absl::string_view text);

}  // namespace jobtop
