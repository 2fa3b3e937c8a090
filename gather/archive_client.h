#pragma once

#include <atomic>
#include <functional>
#include <optional>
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

// The error for a report on a cluster that the archive does not hold, which must not pass for a
// report without jobs. Any other status is returned as it is.
absl::Status AsFailedReport(const absl::Status& status);

// Calls the archive about one cluster: the one that the user chose, or else this host's. Each call
// blocks, and fails if there is no archive. If one of the archive's daemons fails, the next is
// asked. Thread-safe.
class ArchiveClient {
 public:
  // `config` must outlive the client.
  ArchiveClient(std::vector<NodeAddress> addresses, const Config& config, CallSeal seal)
      : addresses_(std::move(addresses)), config_(config), seal_(std::move(seal)) {}

  bool exists() const { return !addresses_.empty(); }

  // Passes every matching run to `each`, in order of their ends, until `each` fails. Returns the
  // reasons why runs may be missing, each once.
  absl::StatusOr<std::vector<v1::Shortfall>> ListRuns(
      v1::ListRunsRequest request, const std::function<absl::Status(v1::Run)>& each) const;

  // Passes the records of these jobs to `sink` a page at a time, as one answer for each node that
  // sent any. Fails with NotFound if the archive does not hold the cluster. Calls for kept
  // stacks are private.
  absl::Status GetRecords(const std::vector<std::string>& job_ids, const AnswerSink& sink,
                          bool with_kept_stacks = false) const;

  absl::StatusOr<v1::GetUsageResponse> GetUsage(const v1::UsageQuery& query) const;

  // Without `wants_mail`, this only asks for the caller's choice.
  absl::StatusOr<v1::ChooseMailResponse> ChooseMail(std::optional<bool> wants_mail) const;

 private:
  // Sets the request's cluster, and calls. `extra_seconds` are allowed beyond the usual timeout.
  template <typename Request>
  absl::Status Call(const char* method, Request request, google::protobuf::Message& response,
                    double extra_seconds) const;
  // Whether the archive holds only one cluster, whose nodes give it no name.
  bool HoldsOnlyUnnamed() const;
  absl::Status CallAny(const char* method, const google::protobuf::Message& request,
                       google::protobuf::Message& response, double extra_seconds) const;

  const std::vector<NodeAddress> addresses_;
  const Config& config_;
  const CallSeal seal_;
  mutable std::atomic<size_t> first_address_ = 0;  // The daemon that answered last.
  mutable std::atomic<bool> is_unnamed_ = false;   // The archive has this cluster without its name.
};

}  // namespace jobtop
