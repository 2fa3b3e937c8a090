#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "jobtop/v1/archive_service.pb.h"
#include "model/node_answers.h"
#include "rpc/fan_out.h"

namespace jobtop {

// The archive's name for a cluster whose nodes give none.
inline constexpr const char* kUnnamedCluster = "default";

// Calls the archive about one cluster: the one that the user chose, or else this host's. Each call
// blocks, and fails if there is no archive. If one of the archive's daemons fails, the next is
// asked. Thread-safe.
class ArchiveClient {
 public:
  // `config` must outlive the client.
  ArchiveClient(std::vector<NodeAddress> addresses, const Config& config, CallSeal seal)
      : addresses_(std::move(addresses)), config_(config), seal_(std::move(seal)) {}

  bool exists() const { return !addresses_.empty(); }

  // Passes every matching run to `each`, in order of their ends.
  absl::Status ListRuns(v1::ListRunsRequest request,
                        const std::function<void(v1::Run)>& each) const;

  // The records of these jobs, as one answer for each node that sent any.
  absl::StatusOr<std::vector<NodeAnswer>> GetRecords(const std::vector<std::string>& job_ids) const;

  absl::StatusOr<v1::GetUsageResponse> GetUsage(const v1::UsageQuery& query) const;

 private:
  // Sets the request's cluster, and calls. `extra_seconds` are allowed beyond the usual timeout.
  template <typename Request>
  absl::Status Call(const char* method, Request request, google::protobuf::Message& response,
                    double extra_seconds) const;
  absl::Status CallAny(const char* method, const google::protobuf::Message& request,
                       google::protobuf::Message& response, double extra_seconds) const;

  const std::vector<NodeAddress> addresses_;
  const Config& config_;
  const CallSeal seal_;
  mutable std::atomic<size_t> first_address_ = 0;  // The daemon that answered last.
};

}  // namespace jobtop
