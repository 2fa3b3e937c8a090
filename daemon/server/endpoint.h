#pragma once

#include <functional>

#include <memory>

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "common/current.h"
#include "daemon/health/settings.h"
#include "daemon/queries/access.h"
#include "daemon/queries/rate_limiter.h"
#include "rpc/acceptor.h"
#include "rpc/call_seal.h"
#include "rpc/listeners.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace grpc {
class ServerContext;
class Status;
}  // namespace grpc

namespace jobtop {

// A daemon's sockets, and how it knows its callers. Thread-safe once it has started.
class Endpoint {
 public:
  // Who is at the other end of a connection. Empty for TCP, where each call brings a credential.
  using Peer = std::optional<uid_t>;
  using Handler = std::function<absl::Status(uid_t caller)>;

  // Callers wait until Start.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Bind(const Settings& settings,
                                                        uint16_t default_port);
  explicit Endpoint(const Settings& settings);

  // For the main thread. Stop ends all calls, and waits for their handlers. What those use must
  // last until then. Apply ends only calls over TLS, and only if its keys or address have changed.
  void Start(Acceptor::ServiceFactory factory);
  void Apply(const Settings& fresh);
  void Stop();

  // Where it listens, for the log.
  std::string Describe() const;

  uint16_t port() const { return port_; }
  std::shared_ptr<const Settings> settings() const { return settings_.get(); }
  Access& access() { return access_; }

  // Each runs `handle` if the caller can be told, and is within the limits. Serve times it; the
  // handler of a stream times each answer itself. A call that `is_long` is rationed as a stream.
  grpc::Status Serve(Peer peer, grpc::ServerContext& call, const char* method,
                     const google::protobuf::Message& request, const Handler& handle,
                     bool is_long = false);
  grpc::Status ServeStream(Peer peer, grpc::ServerContext& call, const char* method,
                           const google::protobuf::Message& request, const Handler& handle);

 private:
  absl::StatusOr<uid_t> Admit(Peer peer, grpc::ServerContext& call, const char* method,
                              const google::protobuf::Message& request, bool is_long);
  absl::StatusOr<uid_t> Authenticate(grpc::ServerContext& call, const char* method,
                                     const google::protobuf::Message& request);
  bool IsThisNode(const Callee& callee) const;
  void StartTls();

  Current<const Settings> settings_;
  Access access_;
  RateLimiter rations_;
  std::unique_ptr<UnixListener> local_;
  UniqueFd tcp_;
  uint16_t port_ = 0;
  Acceptor::ServiceFactory factory_;
  std::optional<Acceptor> acceptor_;
  std::optional<Acceptor> tls_acceptor_;
};

}  // namespace jobtop
