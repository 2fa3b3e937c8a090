#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/commands/commands.h"
#include "client/output.h"
#include "common/status.h"
#include "views/csv.h"
#include "views/json.h"
#include "views/seff.h"
#include "views/summary_html.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

// An id that fails is a warning, unless all do.
absl::StatusOr<JobReport> ReportAll(const Cluster& cluster,
                                    const std::vector<std::string>& arguments) {
  JobReport all{.typed_id = absl::StrJoin(arguments, ",")};
  std::vector<std::string> ids;
  for (const std::string& argument : arguments) {
    // A comma in brackets is part of an id.
    const std::vector<std::string> more =
        absl::StrSplit(argument, argument.find('[') == std::string::npos ? ',' : ' ');
    ids.insert(ids.end(), more.begin(), more.end());
  }
  absl::Status failure;
  std::set<std::string> seen;
  for (const std::string& id : ids) {
    absl::StatusOr<JobReport> report = cluster.Report(id, nullptr);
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
    all.warnings.insert(all.warnings.end(), report->warnings.begin(), report->warnings.end());
  }
  if (all.runs.empty() && !failure.ok()) return failure;
  return all;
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
  if (options.summary.job_ids.empty()) {
    const std::optional<OwnJob> job = cluster.FindOwnJob();
    if (!job)
      return absl::InvalidArgumentError(
          "outside a job, JOBID is required; 'jobtop jobs' lists yours");
    ASSIGN_OR_RETURN(const std::string text, OwnJobSummary(cluster, *job, options));
    return Print(text);
  }
  ASSIGN_OR_RETURN(JobReport report, ReportAll(cluster, options.summary.job_ids));
  cluster.Assess(report);
  PrintWarnings(report.warnings);
  return Print(FormatSummary(report, options));
}

}  // namespace jobtop
