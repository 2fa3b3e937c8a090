#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/history_options.h"
#include "client/shared/long_output.h"
#include "client/shared/usage_reports.h"
#include "common/status.h"
#include "views/pages/files.h"
#include "views/usage.h"

namespace jobtop {
namespace {

struct AcctOptions {
  AccountingFiles files;
  PeriodOptions period;
  std::optional<std::string> user;
  v1::UsageGrouping grouping = v1::USAGE_GROUPING_UNSPECIFIED;
  bool list_jobs = false;
  bool waste = false;
  bool estimate_from_first_node = false;
  Format format = Format::kText;
  ClusterOptions cluster;
  std::optional<std::string> unused_nodes;
};

void DeclareAcct(OptionList& list, AcctOptions& options) {
  list.SetArguments({"FILE", OptionList::Arguments::Count::kAny,
                     "Name a scheduler's accounting files or their folders, or - for standard "
                     "input. Without any, the report comes from the cluster's archive."},
                    options.files.paths);
  AddPeriodOptions(list, options.period);
  list.AddText({"-u,--user", "USER", "Counts only this user's jobs."}, options.user);
  list.AddChoice("--by", "Chooses what the report has one row for. The default is user.",
                 UsageGroupings(), options.grouping);
  list.AddFlag("--jobs", "Prints one line for each job.", options.list_jobs);
  list.AddFlag("--waste",
               "Ranks the rows by idle core-hours, and names the most common problem of each.",
               options.waste);
  list.AddFlag("--pbsacct",
               "Estimates each job's CPU time as that of its first node times its number of nodes, "
               "as pbsacct does. This is for logs that count only the first node.",
               options.estimate_from_first_node);
  AddAccountingFileOptions(list, options.files);
  AddFormatOption(list, ReportFormats(), options.format);
  AddConfigOption(list, options.cluster.config_path);
  list.AddText({"--socket", "PATH", "Asks the archive at this Unix socket."},
               options.cluster.socket);
  AddClusterNameOption(list, options.cluster);
  list.AddCheck([&options] { return CheckNoClusterForFiles(options.cluster, options.files); });
  list.AddText({"--nodes", "LIST",
                "This command accepts the option, but warns that a report covers all nodes."},
               options.unused_nodes);
  list.AddCheck([&options] {
    return options.list_jobs && options.waste ? NotTogether("--jobs", "--waste") : absl::OkStatus();
  });
}

bool HasPipedInput() {
  struct stat input {};
  return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode));
}

absl::Status RunAcct(const AcctOptions& options) {
  if (options.unused_nodes) PrintWarnings({"--nodes has no effect: a report covers all nodes"});
  ShownUsage usage{.query = options.period.Query(), .waste = options.waste};
  usage.query.set_user(options.user.value_or(""));
  usage.query.set_grouping(options.grouping);
  usage.query.set_list_jobs(options.list_jobs);
  usage.query.set_estimate_from_first_node(options.estimate_from_first_node);
  AccountingFiles files = options.files;
  ASSIGN_OR_RETURN(const Config config, LoadClientConfig(options.cluster));
  // cron gives every command a pipe as its input. So where there is an archive, standard input is
  // read only if the user names it with "-".
  const bool has_archive = options.cluster.socket || !config.archive.addresses.empty();
  if (files.paths.empty() && !has_archive) {
    if (options.cluster.cluster_name || !HasPipedInput())
      return absl::InvalidArgumentError(
          "jobtop has no archive of finished jobs here; name an accounting file, or pipe "
          "in the output of 'sacct -P'");
    files.paths = {"-"};
  }
  ProgressLine progress("Asking the archive");
  if (files.paths.empty()) {
    ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
    RETURN_IF_ERROR(AskArchiveForUsage(*cluster, usage));
  } else {
    RETURN_IF_ERROR(AddUpFiles(files, usage, progress));
  }
  PrintCaveats({.shortfalls = usage.shortfalls}, progress);
  progress.Show("Writing");
  return PrintPieces(progress, [&](const TextSink& out) {
    if (options.format == Format::kJson) return WriteUsageJson(usage, out);
    if (options.format == Format::kCsv) return WriteUsageCsv(usage, out);
    if (options.format == Format::kHtml) return WriteUsageHtml(usage, out);
    WriteUsageText(usage, out);
  });
}

}  // namespace

const Subcommand kAcctCommand = {
    .name = "acct",
    .summary = "Reports the usage of many finished jobs, by user, command, node and more.",
    .details =
        "It reads the cluster's archive, or the accounting files of Slurm, PBS, Torque, Grid "
        "Engine or LSF.",
    .set_up = WithOptions<AcctOptions, DeclareAcct, RunAcct>,
};

}  // namespace jobtop
