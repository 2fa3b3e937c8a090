#include <set>
#include <string>

#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/job_options.h"
#include "common/status.h"
#include "gather/client_sources.h"
#include "views/json.h"
#include "views/open_files.h"
#include "views/process_table.h"

namespace jobtop {
namespace {

struct PsOptions {
  std::vector<std::string> job_ids;  // There is exactly one.
  ProcessOptions processes;
  bool files = false;
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclarePs(OptionList& list, PsOptions& options) {
  list.SetArguments({"JOBID", OptionList::Arguments::Count::kOne, kJobIdHelp}, options.job_ids);
  AddProcessOptions(list, options.processes);
  list.AddFlag("--files",
               "Lists each process's open files, with the rate and the progress through each.",
               options.files);
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
}

void WarnOfOldNodes(JobReport& report) {
  std::set<std::string> remarks;
  for (const JobProcess& shown : report.processes) {
    if (!shown.process.has_open_files()) remarks.insert(OpenFilesRemark(shown));
  }
  report.warnings.insert(report.warnings.end(), remarks.begin(), remarks.end());
}

absl::Status RunPs(const PsOptions& options) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  v1::ProcessQuery query = options.processes.Query();
  query.set_open_files(options.files);
  ASSIGN_OR_RETURN(JobReport report, ReportJob(*cluster, options.job_ids[0], &query));
  if (HasEnded(report)) {
    report.warnings.push_back("job " + report.typed_id + " has ended; 'jobtop summary " +
                              report.typed_id + "' says what it used");
  }
  if (options.files && options.format == Format::kJson) WarnOfOldNodes(report);
  PrintWarnings(report.warnings);
  if (options.format == Format::kJson) return Print(ProcessesJson(report));
  return Print((options.files ? OpenFilesText : ProcessTable)(report, OutputWidth()));
}

}  // namespace

const Subcommand kPsCommand = {
    .name = "ps",
    .summary = "Lists a running job's processes on all its nodes.",
    .details = "The list is printed once, with the columns of top.",
    .set_up = WithOptions<PsOptions, DeclarePs, RunPs>,
};

}  // namespace jobtop
