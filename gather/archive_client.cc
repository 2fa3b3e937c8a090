#include "gather/archive_client.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "jobtop/v1/admin_service.pb.h"
#include "model/report_check.h"
#include "rpc/node_calls.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// A reason can come on several pages, with figures that cover only that page or all of them.
void AddShortfall(const v1::Shortfall& shortfall, std::vector<v1::Shortfall>& all) {
  const auto known = std::ranges::find(all, shortfall.id(), &v1::Shortfall::id);
  if (known == all.end()) {
    all.push_back(shortfall);
  } else if (shortfall.count() > known->count()) {
    *known = shortfall;
  }
}

bool AsksForKeptStacks(const google::protobuf::Message& request) {
  const auto* records = dynamic_cast<const v1::GetRecordsRequest*>(&request);
  return records != nullptr && records->kept_stacks();
}

}  // namespace

absl::Status AsFailedReport(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::FailedPreconditionError(status.message()) : status;
}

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
    return CallOne(fan_out, address, name, sent, received, AsksForKeptStacks(sent));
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
    const std::string lead =
        failure.ok() || is_refusal ? "the archive" : CauseOf(failure) + ", and";
    failure = absl::Status(status.code(),
                           absl::StrCat(lead, " on ", address.name, ": ", status.message()));
    if (is_refusal) break;
  }
  return failure;
}

bool ArchiveClient::HoldsOnlyUnnamed() const {
  v1::GetRecordsRequest request;
  v1::GetRecordsResponse response;
  // A request that names no cluster is refused if there are several.
  if (!CallAny(kGetRecordsMethod, request, response, /*extra_seconds=*/1).ok()) return false;
  request.set_cluster(kUnnamedCluster);
  return CallAny(kGetRecordsMethod, request, response, /*extra_seconds=*/1).ok();
}

template <typename Request>
absl::Status ArchiveClient::Call(const char* method, Request request,
                                 google::protobuf::Message& response, double extra_seconds) const {
  if (!is_unnamed_) {
    const std::string own = OwnClusterName(config_);
    request.set_cluster(config_.scheduler.cluster.empty() ? own : config_.scheduler.cluster);
    absl::Status status = CallAny(method, request, response, extra_seconds);
    // This host can know the cluster's name although the nodes do not. Beside other clusters, the
    // unnamed one could be anybody's.
    if (!absl::IsNotFound(status) || request.cluster() != own || !HoldsOnlyUnnamed()) return status;
    is_unnamed_ = true;
  }
  request.set_cluster(kUnnamedCluster);
  return CallAny(method, request, response, extra_seconds);
}

absl::StatusOr<std::vector<v1::Shortfall>> ArchiveClient::ListRuns(
    v1::ListRunsRequest request, const std::function<absl::Status(v1::Run)>& each) const {
  std::vector<v1::Shortfall> shortfalls;
  do {
    v1::ListRunsResponse page;
    RETURN_IF_ERROR(AsFailedReport(Call(kListRunsMethod, request, page, /*extra_seconds=*/30)));
    for (const v1::Shortfall& shortfall : page.shortfalls()) AddShortfall(shortfall, shortfalls);
    for (v1::Run& run : *page.mutable_runs()) RETURN_IF_ERROR(each(std::move(run)));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return shortfalls;
}

absl::Status ArchiveClient::GetRecords(const std::vector<std::string>& job_ids,
                                       const AnswerSink& sink, bool with_kept_stacks) const {
  for (auto first = job_ids.begin(); first != job_ids.end();) {
    const auto last = first + std::min<ptrdiff_t>(job_ids.end() - first, kMaxSelectedJobs);
    v1::GetRecordsRequest request;
    request.mutable_job_ids()->Assign(std::exchange(first, last), last);
    request.set_kept_stacks(with_kept_stacks);
    do {
      v1::GetRecordsResponse page;
      RETURN_IF_ERROR(Call(kGetRecordsMethod, request, page, /*extra_seconds=*/1));
      std::vector<NodeAnswer> more;
      for (v1::NodeReport& each : *page.mutable_reports()) {
        ASSIGN_OR_RETURN(v1::NodeReport report, CheckedReport(std::move(each)));
        std::string name = report.node().name();
        more.push_back({.name = std::move(name), .report = std::move(report)});
      }
      std::vector<NodeAnswer> of_each_node;
      AddAnswers(std::move(more), of_each_node);
      sink(std::move(of_each_node));
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::GetUsageResponse> ArchiveClient::GetUsage(const v1::UsageQuery& query) const {
  v1::GetUsageRequest request;
  *request.mutable_query() = query;
  v1::GetUsageResponse response;
  RETURN_IF_ERROR(AsFailedReport(Call(kGetUsageMethod, request, response, /*extra_seconds=*/1800)));
  return response;
}

absl::StatusOr<v1::ChooseMailResponse> ArchiveClient::ChooseMail(
    std::optional<bool> wants_mail) const {
  v1::ChooseMailRequest request;
  if (wants_mail) request.set_wants_mail(*wants_mail);
  v1::ChooseMailResponse response;
  RETURN_IF_ERROR(AsFailedReport(Call(kChooseMailMethod, request, response, /*extra_seconds=*/10)));
  return response;
}

}  // namespace jobtop
