#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/job_options.h"
#include "common/status.h"
#include "gather/client_sources.h"
#include "views/stack_json.h"
#include "views/stack_text.h"

namespace jobtop {
namespace {

struct StackOptions {
  std::vector<std::string> job_ids;  // There is exactly one.
  bool is_long = false;
  bool all_threads = false;
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareStack(OptionList& list, StackOptions& options) {
  list.SetArguments({"JOBID", OptionList::Arguments::Count::kOne, kJobIdHelp}, options.job_ids);
  list.AddFlag("-l,--long",
               "Gives each call a line of its own, with its library, and shortens nothing.",
               options.is_long);
  list.AddFlag("-H,--all-threads",
               "Also shows launchers such as mpirun, shells that wait for a command, and every "
               "thread of each process.",
               options.all_threads);
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
}

absl::Status RunStack(const StackOptions& options) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  ASSIGN_OR_RETURN(const StackReport report, ReportStacks(*cluster, options.job_ids[0]));
  PrintWarnings(report.warnings);
  if (options.format == Format::kJson) return Print(StackReportJson(report, options.all_threads));
  return Print(PlainText(StackReportLines(report, {.all_threads = options.all_threads,
                                                   .is_long = options.is_long,
                                                   .width = OutputWidth(),
                                                   .all_threads_hint = "--all-threads"})));
}

}  // namespace

const Subcommand kStackCommand = {
    .name = "stack",
    .summary = "Shows where in its code each of a job's ranks is now.",
    .details =
        "Ranks that are in the same calls share one entry, and the odd ones come first. Each entry "
        "starts with the innermost call. No process is stopped. For a job that has ended, it shows "
        "the stacks that were kept, if the job hung or neared its time limit.",
    .set_up = WithOptions<StackOptions, DeclareStack, RunStack>,
};

}  // namespace jobtop
