#include <sys/stat.h>
#include <unistd.h>

#include "accounting/usage_tally.h"
#include "client/commands/commands.h"
#include "client/commands/past_runs.h"
#include "client/output.h"
#include "common/status.h"
#include "common/users.h"
#include "views/usage.h"

namespace jobtop {
namespace {

bool HasPipedInput() {
  struct stat input {};
  return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode));
}

absl::Status AskArchiveForUsage(const ClientOptions& options, ShownUsage& usage) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options));
  ASSIGN_OR_RETURN(v1::GetUsageResponse response, cluster->archive().GetUsage(usage.query));
  if (response.only_own() && options.jobs.user && FindUser(*options.jobs.user) != getuid())
    return absl::PermissionDeniedError("only root and support staff may see another user's usage");
  usage.report = std::move(*response.mutable_report());
  usage.only_own = response.only_own();
  return absl::OkStatus();
}

}  // namespace

absl::Status AcctCommand(const ClientOptions& options) {
  ShownUsage usage{.query = options.history.query, .waste = options.history.waste};
  usage.query.set_user(options.jobs.user.value_or(""));
  AccountingFiles files = options.history.files;
  ASSIGN_OR_RETURN(const Config config, LoadClientConfig(options));
  // cron gives its commands a pipe, so with an archive standard input must be named.
  const bool has_archive = options.socket || !config.archive.address.empty();
  if (files.paths.empty() && !has_archive) {
    if (!HasPipedInput())
      return absl::InvalidArgumentError(
          "jobtop has no archive of finished jobs here; name an accounting file, or pipe "
          "in the output of 'sacct -P'");
    files.paths = {"-"};
  }
  if (files.paths.empty()) {
    RETURN_IF_ERROR(AskArchiveForUsage(options, usage));
  } else {
    UsageTally tally(usage.query);
    RETURN_IF_ERROR(ReadFiles(
        files, [&tally](const JobRecord& record, const auto& /*describe*/) { tally.Add(record); }));
    usage.report = std::move(tally).Finish();
  }
  if (options.format == Format::kJson) return Print(UsageJson(usage));
  if (options.format == Format::kCsv) return Print(UsageCsv(usage));
  return Print(options.format == Format::kHtml ? UsageHtml(usage) : UsageText(usage));
}

}  // namespace jobtop
