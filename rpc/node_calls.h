// The calls of NodeService, made to many nodes at once.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"
#include "rpc/fan_out.h"

namespace jobtop {

inline constexpr const char* kListPartsMethod = "/jobtop.v1.NodeService/ListParts";
inline constexpr const char* kGetPartsMethod = "/jobtop.v1.NodeService/GetParts";
inline constexpr const char* kWatchPartsMethod = "/jobtop.v1.NodeService/WatchParts";
inline constexpr const char* kGetRunMethod = "/jobtop.v1.NodeService/GetRun";
inline constexpr const char* kGetLustreMethod = "/jobtop.v1.NodeService/GetLustre";
inline constexpr const char* kGetLoadMethod = "/jobtop.v1.NodeService/GetLoad";

inline constexpr const char* kGatherMethod = "/jobtop.v1.TreeService/Gather";
inline constexpr const char* kGatherBranchMethod = "/jobtop.v1.TreeService/GatherBranch";

inline constexpr const char* kPushMethod = "/jobtop.v1.ArchiveService/Push";
inline constexpr const char* kListRunsMethod = "/jobtop.v1.ArchiveService/ListRuns";
inline constexpr const char* kGetRecordsMethod = "/jobtop.v1.ArchiveService/GetRecords";
inline constexpr const char* kGetUsageMethod = "/jobtop.v1.ArchiveService/GetUsage";
inline constexpr const char* kWatchRunsMethod = "/jobtop.v1.ArchiveService/WatchRuns";
inline constexpr const char* kChooseMailMethod = "/jobtop.v1.ArchiveService/ChooseMail";

inline constexpr const char* kGetStatusMethod = "/jobtop.v1.AdminService/GetStatus";
inline constexpr const char* kGetPerfLogMethod = "/jobtop.v1.AdminService/GetPerfLog";
inline constexpr const char* kSetPerfLogMethod = "/jobtop.v1.AdminService/SetPerfLog";

// The most ids that one JobSelector may hold.
inline constexpr int kMaxSelectedJobs = 10'000;

// A daemon answers a request for stacks within this time.
inline constexpr double kMaxStackAnswerSeconds = 11;

// Whether the answer can hold command lines or stacks, and so must not cross the network in clear.
bool AsksForPrivateText(const v1::GetPartsRequest& request);

// The FanOut::Call::work_seconds for a call of GetParts.
double WorkSecondsOf(const v1::GetPartsRequest& request);

using NodeReports = std::vector<absl::StatusOr<v1::NodeReport>>;

// Blocks until every node has sent all its pages or has failed, and returns one entry for each
// node, in order. `fan_out` must have no other calls.
NodeReports ListParts(FanOut& fan_out, const std::vector<NodeAddress>& nodes,
                      const v1::ListPartsRequest& request);

// Asks Lustre servers. Fails if any of them does.
absl::StatusOr<std::vector<v1::GetLustreResponse>> GetLustre(
    FanOut& fan_out, const std::vector<NodeAddress>& servers, const v1::GetLustreRequest& request);

// Makes the same call to each node, and passes on each outcome as it comes, with the node's index.
// `response` holds the reply while `handle` runs.
void CallEach(FanOut& fan_out, const std::vector<NodeAddress>& nodes, const char* method,
              const google::protobuf::Message& request, google::protobuf::Message& response,
              const std::function<void(size_t, const absl::Status&)>& handle);

// Makes one call with one reply, and blocks. `fan_out` must have no other calls.
absl::Status CallOne(FanOut& fan_out, const NodeAddress& node, const char* method,
                     const google::protobuf::Message& request, google::protobuf::Message& response,
                     bool is_private = false);

// The FanOut::Call::max_silence for a call of WatchParts.
std::function<double(const std::string&)> SilenceOfWatch(double period_seconds,
                                                         double timeout_seconds);

// The addresses of the archive's daemons, in the configured order. They share one database, so any
// of them will do. The list is empty if there is no archive.
std::vector<NodeAddress> ArchiveAddresses(const Config& config);

// The failure of a call whose reply cannot be parsed.
absl::Status UnreadableAnswer();

}  // namespace jobtop
