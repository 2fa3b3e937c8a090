#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/history_options.h"
#include "client/shared/job_options.h"
#include "client/shared/past_runs.h"
#include "client/shared/summaries.h"
#include "common/status.h"
#include "common/units.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "gather/job_locator.h"
#include "model/report/labels.h"
#include "schedulers/registry/registry.h"
#include "views/kinds.h"

namespace jobtop {
namespace {

struct SummaryOptions {
  std::vector<std::string> job_ids;
  SummaryFormat style;
  std::optional<uint32_t> exit_status;  // How the work ended in the script that runs this command.
  PeriodOptions period;
  UserOptions users;
  bool by_name = false;
  AccountingFiles files;
  ClusterOptions cluster;

  bool asks_for_history() const { return period.is_given() || !files.paths.empty(); }
};

absl::StatusOr<uint32_t> ParseExitStatus(const std::string& text) {
  if (const std::optional<uint32_t> status = ParseUnsigned32(text); status && *status <= 255)
    return *status;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a number from 0 to 255"));
}

absl::Status CheckSummaryOptions(const SummaryOptions& options) {
  const Format format = options.style.format;
  if (options.by_name && (format == Format::kSeff || format == Format::kHtml))
    return absl::InvalidArgumentError("with --by name, --format must be text, json or csv");
  if (options.exit_status && (!options.job_ids.empty() || options.asks_for_history())) {
    return absl::InvalidArgumentError(
        "--exit-status works only as the last line of a job's script; leave it out, or give no job "
        "id, time or file");
  }
  return CheckNoClusterForHistory(options.cluster, options.asks_for_history());
}

void DeclareSummary(OptionList& list, SummaryOptions& options) {
  list.SetArguments({"JOBID", OptionList::Arguments::Count::kAny,
                     "Name one or more jobs. In the last line of a job's script, name none, and "
                     "the summary is of that job."},
                    options.job_ids);
  AddVerboseOption(list, options.style);
  list.AddFlag("--all-attempts", "Also shows the earlier attempts of a job that was requeued.",
               options.style.all_attempts);
  list.AddValue({"--exit-status", "N",
                 "Tells jobtop how the job's work ended, in the last line of a job's script. "
                 "Give it the value of $?."},
                ParseExitStatus, options.exit_status);
  AddPeriodOptions(list, options.period);
  AddUserOptions(list, "finished jobs, when a period or a file chooses the jobs", options.users);
  list.AddChoice("--by",
                 "Groups the jobs by name, or by the rule of a pipeline, and recommends one "
                 "request for each group.",
                 Choices<bool>{{"name", true}}, options.by_name);
  list.AddRepeatable({"--from", "FILE",
                      "Reads the jobs from this accounting file or folder, or from standard input "
                      "if FILE is -. The option can be given several times."},
                     options.files.paths);
  AddAccountingFileOptions(list, options.files);
  AddFormatOption(list, SummaryFormats(), options.style.format);
  AddClusterOptions(list, options.cluster);
  list.AddCheck([&options] { return CheckSummaryOptions(options); });
}

// Splits arguments such as "12,13" into single ids.
std::vector<std::string> SplitIds(const std::vector<std::string>& arguments) {
  std::vector<std::string> ids;
  for (const std::string& argument : arguments) {
    // A comma in brackets, as in 12_[1,3], is part of one id.
    const std::vector<std::string> more =
        absl::StrSplit(argument, argument.find('[') == std::string::npos ? ',' : ' ');
    ids.insert(ids.end(), more.begin(), more.end());
  }
  return ids;
}

// Joins the reports of several jobs. A job that cannot be reported gives a warning, unless no job
// can. A malformed id is always an error.
absl::StatusOr<JobReport> ReportAll(const Cluster& cluster, const std::vector<std::string>& ids) {
  JobReport all{.typed_id = absl::StrJoin(ids, ",")};
  absl::Status failure;
  std::set<std::string> seen;
  for (const std::string& id : ids) {
    absl::StatusOr<JobReport> report = ReportJob(cluster, id, nullptr);
    if (absl::IsInvalidArgument(report.status())) return report;
    failure.Update(report.status());
    if (!report.ok()) {
      all.warnings.emplace_back(report.status().message());
      continue;
    }
    for (AssessedRun& shown : report->runs) {
      if (seen.insert(shown.run.facts().job_id()).second) all.runs.push_back(std::move(shown));
    }
    all.waiting += report->waiting;
    if (all.missing_tasks.empty()) all.missing_tasks = report->missing_tasks;
    all.warnings.insert(all.warnings.end(), report->warnings.begin(), report->warnings.end());
  }
  if (all.runs.empty() && !failure.ok()) return failure;
  return all;
}

std::string SummaryByKind(const Cluster& cluster, JobReport report, Format format) {
  KindReports kinds;
  for (AssessedRun& shown : report.runs) {
    const v1::Facts& facts = shown.run.facts();
    const JobKind kind = KindOf(facts, OwnerName(facts), TraitsOf(facts));
    kinds[kind].runs.push_back(std::move(shown));
  }
  for (auto& [kind, each] : kinds) {
    each.missing_tasks = report.missing_tasks;
    AssessReport(cluster, each, Selection::kByKind);
  }
  if (format == Format::kText) return KindsText(kinds);
  return format == Format::kJson ? KindsJson(kinds) : KindsCsv(kinds);
}

absl::StatusOr<JobReport> FindRuns(const Cluster& cluster, const SummaryOptions& options) {
  const std::vector<std::string> ids = SplitIds(options.job_ids);
  if (!options.files.paths.empty()) {
    v1::UsageQuery query = options.period.Query();
    query.set_user(options.users.user.value_or(""));
    return RunsInFiles(options.files, query, ids);
  }
  if (ids.empty()) {
    ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
    return RunsInArchive(cluster, owner, options.period, /*outline_only=*/false);
  }
  if (options.period.is_given())
    return absl::InvalidArgumentError(
        "job ids cannot be used with --since, --until or --last-month; give one or the other");
  return ReportAll(cluster, ids);
}

absl::Status PrintSummary(const Cluster& cluster, JobReport report, const SummaryOptions& options) {
  PrintWarnings(report.warnings);
  if (options.by_name)
    return Print(SummaryByKind(cluster, std::move(report), options.style.format));
  if (report.runs.empty() && report.waiting == 0)
    return absl::NotFoundError("no job ended in that time");
  AssessReport(cluster, report, report.typed_id.empty() ? Selection::kByTime : Selection::kById);
  return Print(FormatSummary(report, options.style));
}

absl::Status SummarizeOwnJob(const Cluster& cluster, const SummaryOptions& options) {
  if (options.by_name)
    return absl::InvalidArgumentError(
        "--by name needs some jobs to group; add job ids, a time such as '--since 7d', or '--from "
        "FILE'");
  std::optional<OwnJob> job = JobLocator(cluster).FindOwnJob();
  if (!job)
    return absl::InvalidArgumentError(
        "a job id is needed, as in 'jobtop summary 123'; 'jobtop jobs' lists your jobs");
  if (options.exit_status) job->wait_status = *options.exit_status << 8U;
  const absl::StatusOr<std::string> text =
      OwnJobSummary(cluster, *job, options.style, v1::RUN_FORM_TEXT);
  if (text.ok()) return Print(*text);
  // The shell that salloc starts is seldom on one of the job's nodes. From there, the job is looked
  // up by its id like any other.
  const bool is_elsewhere = absl::IsNotFound(text.status()) || !cluster.nodes().LocalDaemon();
  if (!is_elsewhere || options.cluster.socket) return text.status();
  ASSIGN_OR_RETURN(JobReport report, ReportJob(cluster, job->job_id, nullptr));
  return PrintSummary(cluster, std::move(report), options);
}

absl::Status RunSummary(const SummaryOptions& options) {
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  if (options.job_ids.empty() && !options.asks_for_history())
    return SummarizeOwnJob(*cluster, options);
  ASSIGN_OR_RETURN(JobReport report, FindRuns(*cluster, options));
  return PrintSummary(*cluster, std::move(report), options);
}

}  // namespace

const Subcommand kSummaryCommand = {
    .name = "summary",
    .summary = "Says what a job used, grades it, and says what to ask for next time.",
    .details =
        "The job can be running or finished. Several jobs, or an array, give one table and one "
        "request that fits them all.",
    .set_up = WithOptions<SummaryOptions, DeclareSummary, RunSummary>,
};

}  // namespace jobtop
