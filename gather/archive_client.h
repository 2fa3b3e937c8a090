#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/archive_service.pb.h"
#include "model/node_answers.h"
#include "rpc/fan_out.h"

namespace jobtop {

// Calls the archive. Each call blocks, and fails if there is no archive. Thread-safe.
class ArchiveClient {
 public:
  ArchiveClient(std::optional<NodeAddress> address, CallSeal seal, double timeout_seconds)
      : address_(std::move(address)), seal_(std::move(seal)), timeout_seconds_(timeout_seconds) {}

  bool exists() const { return address_.has_value(); }

  // Passes every matching run to `each`, in order of their ends.
  absl::Status ListRuns(v1::ListRunsRequest request,
                        const std::function<void(v1::Run)>& each) const;

  // The records of these jobs, as one answer for each node that sent any.
  absl::StatusOr<std::vector<NodeAnswer>> GetRecords(const std::vector<std::string>& job_ids) const;

  absl::StatusOr<v1::GetUsageResponse> GetUsage(const v1::UsageQuery& query) const;

 private:
  // `extra_seconds` are allowed beyond the usual timeout.
  absl::Status Call(const char* method, const google::protobuf::Message& request,
                    google::protobuf::Message& response, double extra_seconds) const;

  const std::optional<NodeAddress> address_;
  const CallSeal seal_;
  const double timeout_seconds_;
};

}  // namespace jobtop
