#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "common/current.h"
#include "daemon/health/settings.h"
#include "daemon/queries/access.h"
#include "daemon/queries/call_budget.h"
#include "daemon/queries/rate_limiter.h"
#include "rpc/acceptor.h"
#include "rpc/call_seal.h"
#include "rpc/fair_gate.h"
#include "rpc/listeners.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace grpc {
class ServerContext;
class Status;
}  // namespace grpc

namespace jobtop {

// Fails, with the reason and the remedy, unless command lines and stacks may be sent to this peer.
absl::Status CheckPrivate(Peer peer);

// A daemon's listening sockets, and the authentication and rate limits of the calls that come
// through them. Thread-safe once it has started.
class Endpoint {
 public:
  using Handler = std::function<absl::Status(uid_t caller)>;

  // Binds the sockets. Connections wait in the backlog until Start. A port that is taken is no
  // error, and is left to RetryPorts.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Bind(const Settings& settings,
                                                        uint16_t default_port);
  explicit Endpoint(const Settings& settings);

  // Only the main thread may call these three. Stop ends all calls and waits for their handlers, so
  // whatever the handlers use must last until then. Apply ends only calls over TLS, and only if the
  // TLS keys or address have changed.
  void Start(Acceptor::ServiceFactory factory);
  void Apply(const Settings& fresh);
  void Stop();

  // Tries again to bind the ports that were taken, including that of the metrics, and returns
  // whether it has got one. Only the main thread may call it, after Start. It never blocks.
  bool RetryPorts();

  // An error for each port that is taken.
  std::vector<absl::Status> TakenPorts() const;

  // The addresses that the daemon listens on, for the log.
  std::string Describe() const;

  uint16_t port() const { return port_; }
  std::shared_ptr<const Settings> settings() const { return settings_.get(); }
  Access& access() { return access_; }
  CallBudget& call_budget() { return call_budget_; }

  // Both functions run `handle` if the caller can be authenticated and is within the rate limits.
  // Serve times the call, whereas the handler of a stream times each answer itself. A call that
  // `is_long` counts against the limit on streams.
  grpc::Status Serve(Peer peer, grpc::ServerContext& call, const char* method,
                     const google::protobuf::Message& request, const Handler& handle,
                     bool is_long = false);
  grpc::Status ServeStream(Peer peer, grpc::ServerContext& call, const char* method,
                           const google::protobuf::Message& request, const Handler& handle);

 private:
  absl::StatusOr<uid_t> Admit(Peer peer, grpc::ServerContext& call, const char* method,
                              const google::protobuf::Message& request, bool is_long);
  absl::StatusOr<uid_t> Authenticate(Peer peer, grpc::ServerContext& call, const char* method,
                                     const google::protobuf::Message& request);
  absl::StatusOr<CallSeal::Accepted> CheckCredential(Peer peer, const grpc::ServerContext& call,
                                                     const std::string& method,
                                                     const google::protobuf::Message& request);
  bool IsThisNode(const Callee& callee) const;
  std::vector<std::shared_ptr<TcpListener>> Ports() const;
  void StartTcpAcceptors();

  Current<const Settings> settings_;
  Access access_;
  RateLimiter rate_limiter_;
  // munged has two threads by default, and the scheduler needs it too.
  FairGate munge_gate_{/*places=*/2, /*max_waiting=*/512};
  CallBudget call_budget_;
  std::unique_ptr<UnixListener> local_;
  std::shared_ptr<TcpListener> tcp_;  // Null with --listen none.
  uint16_t port_ = 0;
  Acceptor::ServiceFactory factory_;
  // Each has its own thread, so that a flood on one socket does not delay the others.
  std::optional<Acceptor> local_acceptor_;
  std::optional<Acceptor> tcp_acceptor_;
  std::optional<Acceptor> tls_acceptor_;
};

}  // namespace jobtop
