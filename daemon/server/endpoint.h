#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/server/access.h"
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
  static absl::StatusOr<std::unique_ptr<Endpoint>> Bind(const Config& config);
  Endpoint(const Config& config, CallSeal seal);

  // Stop ends all calls, and waits for their handlers. What those use must last until then.
  void Start(Acceptor::ServiceFactory factory);
  void Stop() { acceptor_.reset(); }

  // Where it listens, for the log.
  std::string Describe() const;

  const Config& config() const { return config_; }
  const CallSeal& seal() const { return seal_; }
  Access& access() { return access_; }

  // Runs `handle` if the caller can be told. A stream holds a thread, so a user may have only some.
  grpc::Status Serve(Peer peer, grpc::ServerContext& call, const char* method,
                     const google::protobuf::Message& request, const Handler& handle);
  absl::Status AsStream(uid_t caller, const std::function<absl::Status()>& work);

 private:
  absl::StatusOr<uid_t> Authenticate(grpc::ServerContext& call, const char* method,
                                     const google::protobuf::Message& request);
  bool IsThisNode(const Callee& callee) const;
  int CountStreams(uid_t caller, int change);

  const Config config_;
  const CallSeal seal_;
  Access access_;
  std::unique_ptr<UnixListener> local_;
  UniqueFd tcp_;
  uint16_t port_ = 0;
  std::mutex mutex_;
  std::map<uid_t, int> streams_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace jobtop
