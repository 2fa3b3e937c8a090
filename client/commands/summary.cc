#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/commands/commands.h"
#include "client/commands/past_runs.h"
#include "client/output.h"
#include "common/status.h"
#include "model/report/words.h"
#include "schedulers/registry/registry.h"
#include "views/csv.h"
#include "views/json.h"
#include "views/kinds.h"
#include "views/seff.h"
#include "views/summary_html.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

std::vector<std::string> SplitIds(const std::vector<std::string>& arguments) {
  std::vector<std::string> ids;
  for (const std::string& argument : arguments) {
    // A comma in brackets is part of an id.
    const std::vector<std::string> more =
        absl::StrSplit(argument, argument.find('[') == std::string::npos ? ',' : ' ');
    ids.insert(ids.end(), more.begin(), more.end());
  }
  return ids;
}

// An id that fails is a warning, unless all do.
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
    for (ShownRun& shown : report->runs) {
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
  for (ShownRun& shown : report.runs)
    kinds[KindOf(shown.run.facts(), OwnerName(shown.run.facts()), TraitsOf(shown.run.facts()))]
        .runs.push_back(std::move(shown));
  for (auto& [kind, each] : kinds) {
    each.missing_tasks = report.missing_tasks;
    AssessReport(cluster, each, Selection::kByKind);
  }
  if (format == Format::kText) return KindsText(kinds);
  return format == Format::kJson ? KindsJson(kinds) : KindsCsv(kinds);
}

absl::StatusOr<JobReport> FindRuns(const Cluster& cluster, const ClientOptions& options) {
  const std::vector<std::string> ids = SplitIds(options.summary.job_ids);
  if (!options.history.files.paths.empty()) return RunsInFiles(ids, options);
  if (ids.empty()) return RunsInArchive(cluster, options, /*outline_only=*/false);
  if (options.history.has_times())
    return absl::InvalidArgumentError(
        "job ids cannot be used with --since, --until or --last-month; give one or the other");
  return ReportAll(cluster, ids);
}

absl::Status PrintSummary(const Cluster& cluster, JobReport report, const ClientOptions& options) {
  PrintWarnings(report.warnings);
  if (options.summary.by_name)
    return Print(SummaryByKind(cluster, std::move(report), options.format));
  if (report.runs.empty() && report.waiting == 0)
    return absl::NotFoundError("no job ended in that time");
  AssessReport(cluster, report, report.typed_id.empty() ? Selection::kByTime : Selection::kById);
  return Print(FormatSummary(report, options));
}

absl::Status SummarizeOwnJob(const Cluster& cluster, const ClientOptions& options) {
  if (options.summary.by_name)
    return absl::InvalidArgumentError(
        "--by name needs some jobs to group; add job ids, a time such as '--since 7d', or '--from "
        "FILE'");
  std::optional<OwnJob> job = JobLocator(cluster).FindOwnJob();
  if (!job)
    return absl::InvalidArgumentError(
        "a job id is needed, as in 'jobtop summary 123'; 'jobtop jobs' lists your jobs");
  if (options.summary.exit_status) job->wait_status = *options.summary.exit_status << 8U;
  const absl::StatusOr<std::string> text = OwnJobSummary(cluster, *job, options);
  if (text.ok()) return Print(*text);
  // salloc's shell runs where salloc did, which is seldom one of the job's nodes.
  const bool is_elsewhere = absl::IsNotFound(text.status()) || !cluster.nodes().LocalDaemon();
  if (!is_elsewhere || options.socket) return text.status();
  ASSIGN_OR_RETURN(JobReport report, ReportJob(cluster, job->job_id, nullptr));
  return PrintSummary(cluster, std::move(report), options);
}

}  // namespace

std::string FormatSummary(const JobReport& report, const ClientOptions& options) {
  switch (options.format) {
    case Format::kJson:
      return SummaryJson(report);
    case Format::kCsv:
      return SummaryCsv(report);
    case Format::kSeff:
      return SummarySeff(report);
    case Format::kHtml:
      return SummaryHtml(report);
    default:
      return SummaryText(report, {.verbose = options.summary.verbose,
                                  .all_attempts = options.summary.all_attempts});
  }
}

absl::Status SummaryCommand(const Cluster& cluster, const ClientOptions& options) {
  if (options.summary.job_ids.empty() && options.history.files.paths.empty() &&
      !options.history.has_times())
    return SummarizeOwnJob(cluster, options);
  ASSIGN_OR_RETURN(JobReport report, FindRuns(cluster, options));
  return PrintSummary(cluster, std::move(report), options);
}

}  // namespace jobtop
