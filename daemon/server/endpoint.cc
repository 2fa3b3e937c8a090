#include "daemon/server/endpoint.h"

#include <google/protobuf/message.h>
#include <grpcpp/server_context.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/host_list.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/units.h"
#include "rpc/dial.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

std::vector<uid_t> DaemonAccounts(const CallSeal& seal) {
  return {0, geteuid(), seal.service_uid().value_or(0)};
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// Anybody can cause refusals, so they must not be able to fill the log.
void LogRefusal(const absl::Status& status) {
  constexpr double kQuietSeconds = 60;
  static std::atomic<double> quiet_until = 0;
  if (Uptime() < quiet_until) return;
  quiet_until = Uptime() + kQuietSeconds;
  spdlog::warn("refused a call: {} (further refusals are not logged for a minute)",
               std::string(status.message()));
}

std::string MetadataOf(const grpc::ServerContext& call, const char* key) {
  const auto found = call.client_metadata().find(key);
  return found == call.client_metadata().end()
             ? ""
             : std::string(found->second.data(), found->second.size());
}

}  // namespace

Endpoint::Endpoint(const Settings& settings)
    : settings_(std::make_shared<const Settings>(settings)),
      access_(DaemonAccounts(settings.seal), settings.config.auth.support_groups) {}

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Bind(const Settings& settings,
                                                         uint16_t default_port) {
  const Config& config = settings.config;
  auto endpoint = std::make_unique<Endpoint>(settings);
  ASSIGN_OR_RETURN(endpoint->local_, UnixListener::Open(config.daemon.socket));
  if (config.daemon.listen == "none") return endpoint;
  HostPort address;
  if (!config.daemon.listen.empty()) {
    ASSIGN_OR_RETURN(address, ParseHostPort(config.daemon.listen));
  }
  endpoint->port_ = address.port.value_or(default_port);
  ASSIGN_OR_RETURN(endpoint->tcp_,
                   ListenTcp(address.host, endpoint->port_,
                             "choose another address with --listen, or --listen none"));
  return endpoint;
}

void Endpoint::Start(Acceptor::ServiceFactory factory) {
  std::vector<int> listeners = {local_->fd()};
  if (tcp_.valid()) listeners.push_back(tcp_.get());
  factory_ = std::move(factory);
  acceptor_.emplace(std::move(listeners), factory_);
  StartTls();
}

void Endpoint::StartTls() {
  const std::shared_ptr<const Settings> now = settings();
  if (now->tls.socket != nullptr && !tls_acceptor_)
    tls_acceptor_.emplace(std::vector{now->tls.socket->get()}, factory_, now->keys);
}

void Endpoint::Apply(const Settings& fresh) {
  const std::shared_ptr<const Settings> old = settings();
  if (old->tls != fresh.tls || old->keys != fresh.keys) tls_acceptor_.reset();
  settings_.Set(std::make_shared<const Settings>(fresh));
  access_.Configure(DaemonAccounts(fresh.seal), fresh.config.auth.support_groups);
  StartTls();
}

void Endpoint::Stop() {
  acceptor_.reset();
  tls_acceptor_.reset();
}

std::string Endpoint::Describe() const {
  const std::shared_ptr<const Settings> now = settings();
  std::string text =
      now->config.daemon.socket + (tcp_.valid() ? absl::StrCat(" and port ", port_) : "");
  if (now->tls.socket != nullptr) absl::StrAppend(&text, ", with TLS on port ", now->tls.port);
  if (now->metrics.socket != nullptr)
    absl::StrAppend(&text, ", with metrics on port ", now->metrics.port);
  return text;
}

// Whoever holds another port of this node must not be able to pass its callers on to this one.
bool Endpoint::IsThisNode(const Callee& callee) const {
  return (absl::EndsWith(callee.address, absl::StrCat(":", port_)) &&
          (callee.node == settings()->config.daemon.node_name || callee.node == HostName())) ||
         IsOwnAddress(callee.address, port_);
}

absl::StatusOr<uid_t> Endpoint::Authenticate(grpc::ServerContext& call, const char* method,
                                             const google::protobuf::Message& request) {
  const std::string user = MetadataOf(call, kOnBehalfKey);
  ASSIGN_OR_RETURN(const CallSeal::Accepted accepted,
                   settings()->seal.Accept(MetadataOf(call, kCredentialKey),
                                           user.empty() ? method : MethodOnBehalf(method, user),
                                           request.SerializeAsString(),
                                           std::bind_front(&Endpoint::IsThisNode, this)));
  call.AddInitialMetadata(kProofKey, accepted.proof);
  if (user.empty()) return accepted.caller;
  const std::optional<uint32_t> uid = ParseUnsigned32(user);
  if (!uid || !access_.IsDaemon(accepted.caller))
    return absl::PermissionDeniedError("only jobtopd may call on a user's behalf");
  return *uid;
}

absl::StatusOr<uid_t> Endpoint::Admit(Peer peer, grpc::ServerContext& call, const char* method,
                                      const google::protobuf::Message& request, bool is_long) {
  absl::StatusOr<uid_t> caller = peer.user ? *peer.user : Authenticate(call, method, request);
  if (caller.ok() && !access_.IsDaemon(*caller)) {
    absl::StatusOr<std::shared_ptr<void>> hold = rate_limiter_.Admit(*caller, is_long, Uptime());
    if (hold.ok())
      HoldUntilReplied(*std::move(hold));
    else
      caller = hold.status();
  }
  if (!caller.ok()) {
    CountIncident(Incident::kRefusedCall);
    LogRefusal(caller.status());
  }
  return caller;
}

grpc::Status Endpoint::Serve(Peer peer, grpc::ServerContext& call, const char* method,
                             const google::protobuf::Message& request, const Handler& handle,
                             bool is_long) {
  const std::string_view path = method;
  const Timed timed(
      {is_long || path == kGetRunMethod ? "rpc_gather" : "rpc", path.substr(path.rfind('/') + 1)});
  const absl::StatusOr<uid_t> caller = Admit(peer, call, method, request, is_long);
  return ToGrpc(caller.ok() ? handle(*caller) : caller.status());
}

grpc::Status Endpoint::ServeStream(Peer peer, grpc::ServerContext& call, const char* method,
                                   const google::protobuf::Message& request,
                                   const Handler& handle) {
  const absl::StatusOr<uid_t> caller = Admit(peer, call, method, request, /*is_long=*/true);
  return ToGrpc(caller.ok() ? handle(*caller) : caller.status());
}

}  // namespace jobtop
