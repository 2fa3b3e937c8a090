// The members of Cluster that ask the archive.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "gather/cluster.h"
#include "model/efficiency.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kReportSeconds = 120;

size_t CountComplete(const absl::StatusOr<JobReport>& report) {
  return !report.ok() ? 0 : std::ranges::count_if(report->runs, [](const ShownRun& shown) {
    return IsComplete(shown.run);
  });
}

}  // namespace

absl::Status Cluster::AskArchive(const char* method, const google::protobuf::Message& request,
                                 google::protobuf::Message& response,
                                 double timeout_seconds) const {
  if (!archive_)
    return absl::FailedPreconditionError(
        "this needs an archive, and archive.address names none in the configuration");
  FanOut fan_out(seal_, timeout_seconds);
  const absl::Status status = CallOne(fan_out, *archive_, method, request, response);
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat("the archive on ", archive_->name,
                                                                ": ", status.message()));
}

absl::Status Cluster::ListArchived(v1::ListRunsRequest request,
                                   const std::function<void(v1::Run)>& each) const {
  do {
    v1::ListRunsResponse page;
    RETURN_IF_ERROR(
        AskArchive(kListRunsMethod, request, page,
                   config_.network.timeout_seconds + (request.job_id().empty() ? 30 : 1)));
    for (v1::Run& run : *page.mutable_runs()) each(std::move(run));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::StatusOr<v1::GetUsageResponse> Cluster::GetUsage(const v1::UsageQuery& query) const {
  v1::GetUsageRequest request;
  *request.mutable_query() = query;
  v1::GetUsageResponse response;
  RETURN_IF_ERROR(AskArchive(kGetUsageMethod, request, response, kReportSeconds));
  return response;
}

absl::StatusOr<JobReport> Cluster::ReportFromArchive(const std::string& typed_id) const {
  const std::optional<JobReference> job = ParseJobId(typed_id);
  if (!job) return absl::NotFoundError("");
  v1::ListRunsRequest request;
  request.set_job_id(job->node_id);
  std::vector<v1::Run> runs;
  RETURN_IF_ERROR(ListArchived(request, [&runs](v1::Run run) { runs.push_back(std::move(run)); }));
  if (runs.empty()) return absl::NotFoundError("");
  JobReport report{.typed_id = job->id, .runs = LatestAttempts(std::move(runs))};
  std::ranges::stable_sort(report.runs, {}, [](const ShownRun& shown) {
    return std::pair(shown.run.facts().display_id().size(), shown.run.facts().display_id());
  });
  report.warnings = DescribeMissingNodes(report.runs);
  return report;
}

absl::StatusOr<JobReport> Cluster::Report(const std::string& typed_id,
                                          const v1::ProcessQuery* query) const {
  absl::StatusOr<JobReport> report = ReportFromNodes(typed_id, query);
  const auto is_open = [](const ShownRun& shown) { return !shown.run.facts().has_end_time(); };
  const bool is_enough = report.ok() ? CountComplete(report) == report->runs.size() ||
                                           std::ranges::any_of(report->runs, is_open)
                                     : absl::IsInvalidArgument(report.status()) ||
                                           absl::IsPermissionDenied(report.status()) ||
                                           absl::IsFailedPrecondition(report.status());
  // A socket that has no parts may be the archive's own.
  const bool may_ask =
      archive_ &&
      (!has_chosen_nodes_ || (!archive_->socket.empty() && absl::IsUnavailable(report.status())));
  if (query != nullptr || is_enough || !may_ask) return report;
  absl::StatusOr<JobReport> archived = ReportFromArchive(typed_id);
  if (archived.ok() ? !report.ok() || CountComplete(archived) > CountComplete(report)
                    : absl::IsPermissionDenied(archived.status()))
    return archived;
  if (has_chosen_nodes_ && absl::IsNotFound(archived.status()))
    return absl::NotFoundError("the archive knows no job " + typed_id);
  if (report.ok() || has_chosen_nodes_ || absl::IsNotFound(archived.status())) return report;
  return absl::UnavailableError(absl::StrCat(report.status().message(), "; nor did it help to ask ",
                                             archived.status().message()));
}

}  // namespace jobtop
