#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/files.h"
#include "jobtop/v1/admin_service.pb.h"
#include "jobtop/v1/process.pb.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

enum class Format { kText, kJson, kCsv, kSeff, kHtml };

// What the user typed, checked as far as that needs no configuration.
struct ClientOptions {
  enum class Command {
    kWatch,
    kPs,
    kJobs,
    kSummary,
    kRun,
    kEpilogue,
    kAcct,
    kLustre,
    kPerfLog,
    kDoctor
  };

  Command command = Command::kWatch;
  std::optional<std::string> job_id;
  Format format = Format::kText;
  std::optional<std::string> config_path;
  std::vector<std::string> nodes;
  std::optional<std::string> socket;
  std::optional<std::string> cluster;
  v1::ProcessQuery processes;

  struct Watch {
    bool batch = false;
    std::optional<uint64_t> frames;
    double delay_seconds = 0;
    bool unfolded = false;
    bool tree = false;
    bool threads = false;
  } watch;

  struct Jobs {
    std::optional<std::string> user;
    bool all_users = false;
  } jobs;

  struct Summary {
    std::vector<std::string> job_ids;
    bool verbose = false;
    bool all_attempts = false;
    bool by_name = false;
    std::optional<uint32_t> exit_status;  // Of the work of the script that runs this command.
  } summary;

  // For acct, and for jobs and summary of the past.
  struct History {
    v1::UsageQuery query;  // Without a user.
    AccountingFiles files;
    bool waste = false;

    bool has_times() const { return query.has_since_time() || query.has_until_time(); }
  } history;

  struct Lustre {
    std::vector<std::string> paths;
    uint32_t limit = 0;  // 0 for all.
  } lustre;

  struct PerfLog {
    v1::PerfLogSettings settings;
    bool show = false;
    std::optional<std::string> saved_log;
  } perflog;

  struct Run {
    std::vector<std::string> arguments;
    std::optional<uint32_t> cpus;
    std::optional<uint64_t> memory_bytes;
    std::optional<std::string> summary_file;
    double interval_seconds = 0.5;
  } run;
};

// Empty if it has printed help or the version.
absl::StatusOr<std::optional<ClientOptions>> ParseClientOptions(int argc, char** argv);

}  // namespace jobtop
