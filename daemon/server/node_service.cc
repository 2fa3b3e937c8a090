#include "daemon/server/node_service.h"

#include <spdlog/spdlog.h>

#include <atomic>
#include <map>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "common/clock.h"
#include "common/status.h"
#include "jobtop/v1/node_service.grpc.pb.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

// Each stream holds a thread.
constexpr int kMaxStreamsOfUser = 32;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// Anybody can cause refusals, so they must not be able to fill the log.
void LogRefusal(const absl::Status& status) {
  constexpr double kQuietSeconds = 60;
  static std::atomic<double> quiet_until = 0;
  if (Uptime() < quiet_until) return;
  quiet_until = Uptime() + kQuietSeconds;
  spdlog::warn("refused a call over TCP: {} (further refusals are not logged for a minute)",
               std::string(status.message()));
}

class NodeService final : public v1::NodeService::Service {
 public:
  NodeService(const ServiceContext& context, std::optional<uid_t> socket_user)
      : context_(context), socket_user_(socket_user) {}

  grpc::Status ListParts(grpc::ServerContext* call, const v1::ListPartsRequest* request,
                         v1::ListPartsResponse* response) override {
    return Serve(*call, kListPartsMethod, *request, [&](uid_t caller) {
      ASSIGN_OR_RETURN(*response, context_.queries.List(caller, *request));
      return absl::OkStatus();
    });
  }

  grpc::Status GetParts(grpc::ServerContext* call, const v1::GetPartsRequest* request,
                        v1::GetPartsResponse* response) override {
    return Serve(*call, kGetPartsMethod, *request, [&](uid_t caller) {
      ASSIGN_OR_RETURN(*response, context_.queries.Get(caller, *request));
      return absl::OkStatus();
    });
  }

  grpc::Status WatchParts(grpc::ServerContext* call, const v1::WatchPartsRequest* request,
                          grpc::ServerWriter<v1::WatchPartsResponse>* stream) override {
    return Serve(*call, kWatchPartsMethod, *request, [&](uid_t caller) {
      const int streams = CountStreams(caller, +1);
      const absl::Cleanup uncount = [&] { CountStreams(caller, -1); };
      if (streams > kMaxStreamsOfUser) return absl::ResourceExhaustedError("too many streams");
      return context_.queries.Watch(
          caller, *request,
          {.send = [stream](const v1::WatchPartsResponse& frame) { return stream->Write(frame); },
           .cancelled = [call] { return call->IsCancelled(); }});
    });
  }

  grpc::Status GetRun(grpc::ServerContext* call, const v1::GetRunRequest* request,
                      v1::GetRunResponse* response) override {
    return Serve(*call, kGetRunMethod, *request, [&](uid_t caller) {
      ASSIGN_OR_RETURN(*response, context_.runs.Get(caller, *request));
      return absl::OkStatus();
    });
  }

 private:
  template <typename Handler>
  grpc::Status Serve(grpc::ServerContext& call, const char* method,
                     const google::protobuf::Message& request, Handler handle) {
    if (socket_user_) return ToGrpc(handle(*socket_user_));
    const auto found = call.client_metadata().find(kCredentialKey);
    const std::string credential = found == call.client_metadata().end()
                                       ? ""
                                       : std::string(found->second.data(), found->second.size());
    const absl::StatusOr<CallSeal::Accepted> accepted = context_.seal.Accept(
        credential, method, request.SerializeAsString(), context_.is_this_node);
    if (!accepted.ok()) {
      LogRefusal(accepted.status());
      return ToGrpc(accepted.status());
    }
    call.AddInitialMetadata(kProofKey, accepted->proof);
    return ToGrpc(handle(accepted->caller));
  }

  int CountStreams(uid_t caller, int change) {
    const std::lock_guard lock(mutex_);
    const int count = streams_[caller] += change;
    if (count == 0) streams_.erase(caller);
    return count;
  }

  const ServiceContext& context_;
  const std::optional<uid_t> socket_user_;
  std::mutex mutex_;
  std::map<uid_t, int> streams_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeNodeService(const ServiceContext& context,
                                               std::optional<uid_t> socket_user) {
  return std::make_unique<NodeService>(context, socket_user);
}

}  // namespace jobtop
