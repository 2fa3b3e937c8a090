#include "daemon/server/endpoint.h"

#include <google/protobuf/message.h>
#include <grpcpp/server_context.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"
#include "rpc/dial.h"

namespace jobtop {
namespace {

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

std::string MetadataOf(const grpc::ServerContext& call, const char* key) {
  const auto found = call.client_metadata().find(key);
  return found == call.client_metadata().end()
             ? ""
             : std::string(found->second.data(), found->second.size());
}

}  // namespace

Endpoint::Endpoint(const Config& config, CallSeal seal)
    : config_(config),
      seal_(std::move(seal)),
      access_({0, geteuid(), seal_.service_uid().value_or(0)}, config.auth.support_groups) {}

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Bind(const Config& config) {
  ASSIGN_OR_RETURN(CallSeal seal, CallSeal::Create(config.auth));
  auto endpoint = std::make_unique<Endpoint>(config, std::move(seal));
  ASSIGN_OR_RETURN(endpoint->local_, UnixListener::Open(config.daemon.socket));
  if (config.daemon.listen == "none") return endpoint;
  HostPort address;
  if (!config.daemon.listen.empty()) {
    ASSIGN_OR_RETURN(address, ParseHostPort(config.daemon.listen));
  }
  endpoint->port_ = address.port.value_or(config.network.port);
  ASSIGN_OR_RETURN(endpoint->tcp_, ListenTcp(address.host, endpoint->port_));
  return endpoint;
}

void Endpoint::Start(Acceptor::ServiceFactory factory) {
  std::vector<int> listeners = {local_->fd()};
  if (tcp_.valid()) listeners.push_back(tcp_.get());
  acceptor_.emplace(std::move(listeners), std::move(factory));
}

std::string Endpoint::Describe() const {
  return config_.daemon.socket + (tcp_.valid() ? absl::StrCat(" and port ", port_) : "");
}

// Whoever holds another port of this node must not be able to pass its callers on to this one.
bool Endpoint::IsThisNode(const Callee& callee) const {
  return (absl::EndsWith(callee.address, absl::StrCat(":", port_)) &&
          (callee.node == config_.daemon.node_name || callee.node == HostName())) ||
         IsOwnAddress(callee.address, port_);
}

absl::StatusOr<uid_t> Endpoint::Authenticate(grpc::ServerContext& call, const char* method,
                                             const google::protobuf::Message& request) {
  const std::string user = MetadataOf(call, kOnBehalfKey);
  ASSIGN_OR_RETURN(
      const CallSeal::Accepted accepted,
      seal_.Accept(MetadataOf(call, kCredentialKey),
                   user.empty() ? method : MethodOnBehalf(method, user),
                   request.SerializeAsString(), std::bind_front(&Endpoint::IsThisNode, this)));
  call.AddInitialMetadata(kProofKey, accepted.proof);
  if (user.empty()) return accepted.caller;
  const std::optional<uint32_t> uid = ParseUnsigned32(user);
  if (!uid || !access_.IsDaemon(accepted.caller))
    return absl::PermissionDeniedError("only jobtopd may call on a user's behalf");
  return *uid;
}

grpc::Status Endpoint::Serve(Peer peer, grpc::ServerContext& call, const char* method,
                             const google::protobuf::Message& request, const Handler& handle) {
  const absl::StatusOr<uid_t> caller = peer ? *peer : Authenticate(call, method, request);
  if (caller.ok()) return ToGrpc(handle(*caller));
  LogRefusal(caller.status());
  return ToGrpc(caller.status());
}

int Endpoint::CountStreams(uid_t caller, int change) {
  const std::lock_guard lock(mutex_);
  const int count = streams_[caller] += change;
  if (count == 0) streams_.erase(caller);
  return count;
}

absl::Status Endpoint::AsStream(uid_t caller, const std::function<absl::Status()>& work) {
  const int streams = CountStreams(caller, +1);
  const absl::Cleanup uncount = [&] { CountStreams(caller, -1); };
  return streams > kMaxStreamsOfUser ? absl::ResourceExhaustedError("too many streams") : work();
}

}  // namespace jobtop
