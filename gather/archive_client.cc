#include "gather/archive_client.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "model/report_check.h"
#include "rpc/node_calls.h"

namespace jobtop {

absl::Status ArchiveClient::Call(const char* method, const google::protobuf::Message& request,
                                 google::protobuf::Message& response, double extra_seconds) const {
  if (!address_)
    return absl::FailedPreconditionError(
        "jobtop has no archive of finished jobs here, so they cannot be listed by time; "
        "'jobtop summary JOBID' may still find a recent one");
  FanOut fan_out(seal_, timeout_seconds_ + extra_seconds);
  const absl::Status status = CallOne(fan_out, *address_, method, request, response);
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat("the archive on ", address_->name,
                                                                ": ", status.message()));
}

absl::Status ArchiveClient::ListRuns(v1::ListRunsRequest request,
                                     const std::function<void(v1::Run)>& each) const {
  do {
    v1::ListRunsResponse page;
    RETURN_IF_ERROR(Call(kListRunsMethod, request, page, /*extra_seconds=*/30));
    for (v1::Run& run : *page.mutable_runs()) each(std::move(run));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NodeAnswer>> ArchiveClient::GetRecords(
    const std::vector<std::string>& job_ids) const {
  std::vector<NodeAnswer> answers;
  for (auto first = job_ids.begin(); first != job_ids.end();) {
    const auto last = first + std::min<ptrdiff_t>(job_ids.end() - first, kMaxSelectedJobs);
    v1::GetRecordsRequest request;
    request.mutable_job_ids()->Assign(std::exchange(first, last), last);
    do {
      v1::GetRecordsResponse page;
      RETURN_IF_ERROR(Call(kGetRecordsMethod, request, page, /*extra_seconds=*/1));
      std::vector<NodeAnswer> more;
      for (v1::NodeReport& each : *page.mutable_reports()) {
        ASSIGN_OR_RETURN(v1::NodeReport report, CheckedReport(std::move(each)));
        std::string name = report.node().name();
        more.push_back({.name = std::move(name), .report = std::move(report)});
      }
      AddAnswers(std::move(more), answers);
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
  }
  return answers;
}

absl::StatusOr<v1::GetUsageResponse> ArchiveClient::GetUsage(const v1::UsageQuery& query) const {
  v1::GetUsageRequest request;
  *request.mutable_query() = query;
  v1::GetUsageResponse response;
  RETURN_IF_ERROR(Call(kGetUsageMethod, request, response, /*extra_seconds=*/120));
  return response;
}

}  // namespace jobtop
