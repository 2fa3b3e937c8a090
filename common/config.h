// The one configuration file of both programs. docs/configuration.md describes each key.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/alert_settings.h"

namespace jobtop {

// How long records are kept.
struct MaxAge {
  std::optional<double> seconds;  // Empty if no record is deleted for its age.
  // If the configured age is taken for a slip, this says why, and `seconds` is empty.
  std::string slip;

  bool operator==(const MaxAge&) const = default;
};

struct Config {
  struct Daemon {
    std::string socket = "/run/jobtop/jobtopd.sock";
    std::string listen;     // Empty means every address.
    std::string node_name;  // Empty means the short host name.
    double interval_seconds = 2;
    double cpu_budget_percent = 5;  // 0 means that there is no budget.
    bool exit_records = true;
    bool profile = true;
    double hang_after_seconds = 300;
  } daemon;

  struct Store {
    std::string directory;
    std::optional<uint64_t> max_bytes;  // Empty means that the size follows the disk.
    MaxAge max_age{.seconds = 30 * 86400};
  } store;

  struct Network {
    uint16_t port = 9310;
    std::string host_suffix;
    std::string relay;  // HOST[:PORT], or empty.
    std::vector<std::string> relay_hosts;
    double timeout_seconds = 2;
  } network;

  struct Archive {
    static constexpr uint16_t kDefaultPort = 9311;

    std::vector<std::string> addresses;  // Each is HOST[:PORT].
    std::string cluster;                 // Empty means the scheduler's name for the cluster.
    std::string database;                // A PostgreSQL connection string. Empty means SQLite.
    std::string tls_listen;
    std::string directory = "/var/lib/jobtop-archive";
    MaxAge max_age;
    double checkpoint_interval_seconds = 600;
  } archive;

  struct Auth {
    std::string munge_socket;  // Empty means MUNGE's own default.
    std::string service_user;
    std::vector<std::string> support_groups;
  } auth;

  struct Tls {
    static constexpr uint16_t kDefaultPort = 9312;

    std::string listen;  // Empty or "none" turns the listener off.
    std::string cert_file;
    std::string key_file;
    std::string client_ca_file;
  } tls;

  struct Metrics {
    static constexpr uint16_t kDefaultPort = 9313;

    std::string listen;  // Empty or "none" turns the listener off.
    std::string token_file;
    bool tls = false;
    bool jobstats = false;
  } metrics;

  struct PerfLog {
    bool enabled = false;
    double period_seconds = 300;
    std::string directory = "/var/log/jobtop";

    bool operator==(const PerfLog&) const = default;
  } perflog;

  struct Scheduler {
    std::string name;  // Empty means that the scheduler is detected.
    double timeout_seconds = 5;
    double query_interval_seconds = 60;
    // The cluster is set by the command line, not by the file. Empty means this host's own.
    std::string cluster;
  } scheduler;

  struct Advice {
    double min_wall_seconds = 60;
    double cpu_efficiency = 0.65;
    double memory_efficiency = 0.6;
    double time_efficiency = 0.5;
    uint64_t min_memory_saving_bytes = 1 << 30;
    double min_time_saving_seconds = 900;
    uint64_t small_io_bytes = 256 << 10;
    bool grades = true;
    std::vector<std::string> disabled_rules;
    std::string help_url;
  } advice;
  std::map<std::string, Advice> advice_of_queue;

  AlertSettings alerts;

  struct Lustre {
    std::vector<std::string> servers;  // Each is HOST[:PORT].
  } lustre;

  struct Energy {
    double co2_grams_per_kwh = 0;  // 0 if it is not known.
  } energy;

  struct Gpus {
    bool enabled = true;
  } gpu;

  struct Web {
    std::string url;         // Where the site's proxy serves the pages. Empty if it does not.
    std::string proxy_user;  // The account that may say who is asking.
  } web;

  struct Epilogue {
    std::vector<std::string> queues;  // Empty means all queues.
    std::vector<std::string> users;   // Empty means all users.
  } epilogue;

  const Advice& AdviceFor(const std::string& queue) const {
    const auto found = advice_of_queue.find(queue);
    return found == advice_of_queue.end() ? advice : found->second;
  }
};

// Says what is wrong with the text of a setting. For scheduler.name, programs pass
// CheckSchedulerName, because only the registry knows the schedulers.
using TextCheck = absl::Status (*)(const std::string&);

// Parses TOML. An error names `path`, the line and the cause. Unknown keys are errors.
absl::StatusOr<Config> ParseConfig(absl::string_view text, const std::string& path,
                                   TextCheck check_scheduler);

// Reads `path`, or else $JOBTOP_CONFIG, or else /etc/jobtop/jobtop.toml. Only the last may be
// absent, which gives the defaults.
absl::StatusOr<Config> LoadConfig(const std::optional<std::string>& path,
                                  TextCheck check_scheduler);

// Reads a file of at most 1 MiB. `what` describes the file in an error message.
absl::StatusOr<std::string> ReadConfigFile(const std::string& path, absl::string_view what);

// Parses a sampling interval and checks its range.
absl::StatusOr<double> ParseInterval(absl::string_view text);

}  // namespace jobtop
