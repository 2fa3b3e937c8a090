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
#include "jobtop/v1/tls_service.grpc.pb.h"
#include "rpc/dial.h"
#include "rpc/node_calls.h"
#include "rpc/own_certificate.h"
#include "rpc/parse_limit.h"
#include "rpc/tcp_connections.h"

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

// The certificate travels in the proof, so authenticating the call is all that there is to do.
class CertificateService final : public v1::TlsService::Service {
 public:
  CertificateService(Endpoint& endpoint, Peer peer) : endpoint_(endpoint), peer_(peer) {}

  grpc::Status GetCertificate(grpc::ServerContext* call, const v1::GetCertificateRequest* request,
                              v1::GetCertificateResponse* /*response*/) override {
    return endpoint_.Serve(peer_, *call, kGetCertificateMethod, *request,
                           [](uid_t /*caller*/) { return absl::OkStatus(); });
  }

 private:
  Endpoint& endpoint_;
  const Peer peer_;
};

}  // namespace

absl::Status CheckPrivate(Peer peer) {
  if (peer.is_private) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "jobtopd does not send processes or stacks over an unencrypted connection, because command "
      "lines can "
      "hold passwords; upgrade jobtop on the host that asks, or have your own program use TLS as "
      "jobtop's api.md describes");
}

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
                   TcpListener::Open(address.host, endpoint->port_,
                                     "choose another address with --listen, or --listen none"));
  return endpoint;
}

void Endpoint::Start(Acceptor::ServiceFactory factory) {
  factory_ = [this, others = std::move(factory)](Peer peer) {
    Acceptor::Services services = others(peer);
    if (!peer.is_private) services.push_back(std::make_unique<CertificateService>(*this, peer));
    return services;
  };
  local_acceptor_.emplace(std::vector{local_->fd()}, factory_);
  StartTcpAcceptors();
  for (const absl::Status& taken : TakenPorts())
    spdlog::error("{} (jobtopd goes on without that port, and takes it once it is free)",
                  std::string(taken.message()));
}

void Endpoint::StartTcpAcceptors() {
  if (tcp_ != nullptr && tcp_->fd() >= 0 && !tcp_acceptor_)
    tcp_acceptor_.emplace(std::vector{tcp_->fd()}, factory_);
  const std::shared_ptr<const Settings> now = settings();
  if (now->tls.is_listening() && !tls_acceptor_)
    tls_acceptor_.emplace(std::vector{now->tls.socket->fd()}, factory_, now->keys);
}

std::vector<std::shared_ptr<TcpListener>> Endpoint::Ports() const {
  const std::shared_ptr<const Settings> now = settings();
  std::vector ports = {tcp_, now->tls.socket, now->metrics.socket};
  std::erase(ports, nullptr);
  return ports;
}

bool Endpoint::RetryPorts() {
  bool has_more = false;
  for (const std::shared_ptr<TcpListener>& port : Ports()) has_more |= port->Retry();
  if (!has_more) return false;
  StartTcpAcceptors();
  spdlog::info("a port has become free, so jobtopd now listens on {}", Describe());
  return true;
}

std::vector<absl::Status> Endpoint::TakenPorts() const {
  std::vector<absl::Status> taken;
  for (const std::shared_ptr<TcpListener>& port : Ports()) {
    if (absl::Status status = port->status(); !status.ok()) taken.push_back(std::move(status));
  }
  return taken;
}

void Endpoint::Apply(const Settings& fresh) {
  const std::shared_ptr<const Settings> old = settings();
  if (old->tls != fresh.tls || old->keys != fresh.keys) tls_acceptor_.reset();
  settings_.Set(std::make_shared<const Settings>(fresh));
  access_.Configure(DaemonAccounts(fresh.seal), fresh.config.auth.support_groups);
  StartTcpAcceptors();
}

void Endpoint::Stop() {
  local_acceptor_.reset();
  tcp_acceptor_.reset();
  tls_acceptor_.reset();
}

std::string Endpoint::Describe() const {
  const std::shared_ptr<const Settings> now = settings();
  std::string text = now->config.daemon.socket +
                     (tcp_ != nullptr && tcp_->fd() >= 0 ? absl::StrCat(" and port ", port_) : "");
  if (now->tls.is_listening()) absl::StrAppend(&text, ", with TLS on port ", now->tls.port);
  if (now->metrics.is_listening())
    absl::StrAppend(&text, ", with metrics on port ", now->metrics.port);
  return text;
}

// Whoever holds another port of this node must not be able to pass its callers on to this one.
bool Endpoint::IsThisNode(const Callee& callee) const {
  return (absl::EndsWith(callee.address, absl::StrCat(":", port_)) &&
          (callee.node == settings()->config.daemon.node_name || callee.node == HostName())) ||
         IsOwnAddress(callee.address, port_);
}

absl::StatusOr<CallSeal::Accepted> Endpoint::CheckCredential(
    Peer peer, const grpc::ServerContext& call, const std::string& method,
    const google::protobuf::Message& request) {
  constexpr size_t kSmallRequestBytes = 1024;
  if (request.ByteSizeLong() <= kSmallRequestBytes) ReturnParsePermit();
  const std::optional<TcpConnections::Caller> from = peer.port->NoteCall(call.peer());
  if (!from) return absl::UnavailableError("the connection was cut off before it authenticated");
  // A flood of calls has turns of its own, which spares real callers at the same address.
  const std::shared_ptr<void> turn =
      munge_gate_.Enter(from->is_suspect ? from->address + " again" : from->address);
  if (turn == nullptr) {
    return absl::ResourceExhaustedError(
        "jobtopd is too busy, since it lets at most 512 calls wait for munged; try again");
  }
  if (call.IsCancelled()) return absl::CancelledError("the caller has gone");
  return settings()->seal.Accept(
      {.credential = MetadataOf(call, kCredentialKey),
       .method = method,
       .request = request.SerializeAsString(),
       .certificate = peer.is_private ? OwnCertificate()->certificate : ""},
      std::bind_front(&Endpoint::IsThisNode, this));
}

absl::StatusOr<uid_t> Endpoint::Authenticate(Peer peer, grpc::ServerContext& call,
                                             const char* method,
                                             const google::protobuf::Message& request) {
  if (peer.user) {
    if (peer.port != nullptr) peer.port->NoteAuthenticated(call.peer(), std::nullopt);
    return *peer.user;
  }
  const std::string user = MetadataOf(call, kOnBehalfKey);
  ASSIGN_OR_RETURN(
      const CallSeal::Accepted accepted,
      CheckCredential(peer, call, user.empty() ? method : MethodOnBehalf(method, user), request));
  ReturnParsePermit();
  peer.port->NoteAuthenticated(call.peer(), access_.IsDaemon(accepted.caller)
                                                ? std::nullopt
                                                : std::optional(accepted.caller));
  call.AddInitialMetadata(kProofKey, accepted.proof);
  if (user.empty()) return accepted.caller;
  const std::optional<uint32_t> uid = ParseUnsigned32(user);
  if (!uid || !access_.IsDaemon(accepted.caller))
    return absl::PermissionDeniedError("only jobtopd may call on a user's behalf");
  return *uid;
}

absl::StatusOr<uid_t> Endpoint::Admit(Peer peer, grpc::ServerContext& call, const char* method,
                                      const google::protobuf::Message& request, bool is_long) {
  absl::StatusOr<uid_t> caller = Authenticate(peer, call, method, request);
  if (caller.ok() && !access_.IsDaemon(*caller)) {
    absl::StatusOr<std::shared_ptr<void>> hold = rate_limiter_.Admit(*caller, is_long, Uptime());
    if (absl::Status afforded = call_budget_.Admit(*caller); !afforded.ok()) hold = afforded;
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
  if (!caller.ok()) return ToGrpc(caller.status());
  const CallBudget::Meter meter(call_budget_, *caller);
  return ToGrpc(handle(*caller));
}

grpc::Status Endpoint::ServeStream(Peer peer, grpc::ServerContext& call, const char* method,
                                   const google::protobuf::Message& request,
                                   const Handler& handle) {
  const absl::StatusOr<uid_t> caller = Admit(peer, call, method, request, /*is_long=*/true);
  return ToGrpc(caller.ok() ? handle(*caller) : caller.status());
}

}  // namespace jobtop
