#include "gather/archive_client.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "jobtop/v1/admin_service.pb.h"
#include "model/report_check.h"
#include "rpc/node_calls.h"
#include "schedulers/registry/registry.h"

namespace jobtop {

absl::Status ArchiveClient::CallAny(const char* method, const google::protobuf::Message& request,
                                    google::protobuf::Message& response,
                                    double extra_seconds) const {
  if (!exists())
    return absl::FailedPreconditionError(
        "jobtop has no archive of finished jobs here, so they cannot be listed by time; "
        "'jobtop summary JOBID' may still find a recent one");
  const auto call = [this](const NodeAddress& address, const char* name, const auto& sent,
                           auto& received, double extra) {
    FanOut fan_out(seal_, config_.network.timeout_seconds + extra);
    return CallOne(fan_out, address, name, sent, received);
  };
  absl::Status failure;
  const size_t first = first_address_;
  for (size_t tried = 0; tried < addresses_.size(); ++tried) {
    const size_t index = (first + tried) % addresses_.size();
    const NodeAddress& address = addresses_[index];
    // A report may take minutes, which is too long to wait for a host that is down.
    v1::GetStatusResponse alive;
    absl::Status status = tried + 1 == addresses_.size()
                              ? absl::OkStatus()
                              : call(address, kGetStatusMethod, v1::GetStatusRequest(), alive, 0);
    if (status.ok()) status = call(address, method, request, response, extra_seconds);
    const bool is_refusal = absl::IsPermissionDenied(status) || absl::IsInvalidArgument(status) ||
                            absl::IsNotFound(status);
    if (status.ok() || is_refusal) first_address_ = index;
    if (status.ok()) return status;
    failure = absl::Status(status.code(),
                           absl::StrCat("the archive on ", address.name, ": ", status.message()));
    if (is_refusal) break;
  }
  return failure;
}

template <typename Request>
absl::Status ArchiveClient::Call(const char* method, Request request,
                                 google::protobuf::Message& response, double extra_seconds) const {
  const std::string own = OwnClusterName(config_);
  const std::string& chosen = config_.scheduler.cluster;
  request.set_cluster(chosen.empty() ? own : chosen);
  const absl::Status status = CallAny(method, request, response, extra_seconds);
  if (!absl::IsNotFound(status) || request.cluster() != own) return status;
  // This host can know the cluster's name although the nodes do not.
  request.set_cluster(kUnnamedCluster);
  const absl::Status unnamed = CallAny(method, request, response, extra_seconds);
  return absl::IsNotFound(unnamed) ? status : unnamed;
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
  RETURN_IF_ERROR(Call(kGetUsageMethod, request, response, /*extra_seconds=*/1800));
  return response;
}

}  // namespace jobtop
