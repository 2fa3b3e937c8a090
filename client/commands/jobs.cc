#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/history_options.h"
#include "client/shared/job_list.h"
#include "client/shared/job_options.h"
#include "client/shared/past_runs.h"
#include "common/status.h"

namespace jobtop {
namespace {

struct JobsOptions {
  UserOptions users;
  PeriodOptions period;
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareJobs(OptionList& list, JobsOptions& options) {
  AddUserOptions(list, "jobs", options.users);
  AddPeriodOptions(list, options.period);
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
}

absl::Status ListFinishedJobs(const JobsOptions& options) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
  ProgressLine progress("");
  ASSIGN_OR_RETURN(const ListedReport listed,
                   RunsInArchive(*cluster, owner, options.period, /*outline_only=*/true, progress));
  RETURN_IF_ERROR(PrintJobList(listed.report, listed.runs.Reader(), options.format, progress));
  return listed.runs.status();
}

absl::Status RunJobs(const JobsOptions& options) {
  if (options.period.is_given()) return ListFinishedJobs(options);
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
  ASSIGN_OR_RETURN(const JobReport report, CurrentJobs(*cluster, owner, /*host=*/""));
  return PrintJobList(report, options.format);
}

}  // namespace

const Subcommand kJobsCommand = {
    .name = "jobs",
    .summary = "Lists your waiting and running jobs.",
    .details =
        "For root, it lists everybody's. With --since, --until or --last-month, it lists finished "
        "jobs and their grades, from the cluster's archive.",
    .set_up = WithOptions<JobsOptions, DeclareJobs, RunJobs>,
};

}  // namespace jobtop
