#include <algorithm>

#include "accounting/run_details.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/filter_options.h"
#include "client/shared/format_option.h"
#include "client/shared/history_options.h"
#include "client/shared/job_list.h"
#include "client/shared/job_options.h"
#include "client/shared/past_runs.h"
#include "common/status.h"
#include "model/job_states.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

struct JobsOptions {
  UserOptions users;
  PeriodOptions period;
  FilterOptions chosen;
  AccountingFiles files;
  Format format = Format::kText;
  ClusterOptions cluster;

  size_t CountEndedStates() const {
    return std::ranges::count_if(chosen.filter.states(), [](int state) {
      return HasEnded(static_cast<v1::JobState>(state));
    });
  }
  bool wants_finished() const {
    if (period.is_given() || !files.paths.empty()) return true;
    return chosen.states.empty() ? chosen.at.has_value() : CountEndedStates() > 0;
  }
  bool wants_current() const {
    if (!files.paths.empty()) return false;
    return chosen.states.empty()
               ? !period.is_given()
               : CountEndedStates() < static_cast<size_t>(chosen.filter.states_size());
  }
};

void DeclareJobs(OptionList& list, JobsOptions& options) {
  AddUserOptions(list, "jobs", options.users);
  AddPeriodOptions(list, options.period);
  AddFilterOptions(list, options.chosen);
  AddFromOptions(list, options.files);
  AddFormatOption(list, ListFormats(), options.format);
  AddClusterOptions(list, options.cluster);
  list.AddCheck([&options] { return CheckNoClusterForFiles(options.cluster, options.files); });
}

absl::StatusOr<JobReport> FindCurrentJobs(const JobsOptions& options) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
  ASSIGN_OR_RETURN(JobReport report, CurrentJobs(*cluster, owner, /*host=*/""));
  std::erase_if(report.runs, [&options](const AssessedRun& shown) {
    const v1::Facts& facts = shown.run.facts();
    // The archive lists a job that has just ended.
    return !Matches(options.chosen.filter, shown.run, TraitsOf(facts)) ||
           (options.wants_finished() && HasEnded(facts.state()));
  });
  return report;
}

absl::StatusOr<ListedReport> FindFinishedJobs(const JobsOptions& options, ProgressLine& progress) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
  const PastSearch search{
      .period = options.period, .filter = options.chosen.filter, .outline_only = true};
  if (!options.files.paths.empty())
    return RunsInFiles(*cluster, options.files, search, options.users.user.value_or(""), {},
                       progress);
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
  return RunsInArchive(*cluster, owner, search, progress);
}

absl::Status RunJobs(const JobsOptions& options) {
  if (!options.wants_finished()) {
    ASSIGN_OR_RETURN(JobReport report, FindCurrentJobs(options));
    if (report.runs.empty() && options.chosen.states.empty() &&
        options.chosen.filter.ByteSizeLong() > 0)
      report.warnings.emplace_back(
          "no waiting or running job matches; add --since 7d to search finished jobs");
    return PrintJobList(report, options.format);
  }
  ProgressLine progress("");
  ASSIGN_OR_RETURN(ListedReport listed, FindFinishedJobs(options, progress));
  if (!options.files.paths.empty() &&
      (options.chosen.at ||
       options.CountEndedStates() < static_cast<size_t>(options.chosen.filter.states_size())))
    listed.report.warnings.emplace_back(
        "jobs that had not ended when a file was saved are left out");
  if (options.wants_current()) {
    absl::StatusOr<JobReport> current = FindCurrentJobs(options);
    if (current.ok()) {
      for (AssessedRun& shown : current->runs) listed.runs.Add(std::move(shown));
      std::ranges::move(current->warnings, std::back_inserter(listed.report.warnings));
    } else {
      listed.report.warnings.push_back("jobs that are still running are left out: " +
                                       CauseOf(current.status()));
    }
  }
  RETURN_IF_ERROR(PrintJobList(listed.report, listed.runs.Reader(), options.format, progress));
  return listed.runs.status();
}

}  // namespace

const Subcommand kJobsCommand = {
    .name = "jobs",
    .summary = "Lists your waiting and running jobs, or searches finished ones.",
    .details =
        "For root, it lists everybody's. With a period, --at, or a state in which jobs end, it "
        "lists "
        "finished jobs and their grades, from the cluster's archive or from the files that --from "
        "names.",
    .set_up = WithOptions<JobsOptions, DeclareJobs, RunJobs>,
};

}  // namespace jobtop
