#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "common/posix.h"
#include "rpc/tls_keys.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace jobtop {

class TcpConnections;

// The uid that stands for any caller with a valid client certificate. No account can have this id.
inline constexpr uid_t kSiteTool = static_cast<uid_t>(-1);

// The other end of a connection.
struct Peer {
  std::optional<uid_t> user;  // Empty if each call must bring a MUNGE credential.
  bool is_private = false;    // The connection is a Unix socket, or is encrypted.
  // Null on the Unix socket. Over TCP, a handler must report here that its call was authenticated,
  // or the connection is soon cut off.
  TcpConnections* port = nullptr;
};

// Keeps `hold` alive until the reply of the current handler has been sent, which a slow caller can
// delay. Only a handler may call this.
void HoldUntilReplied(std::shared_ptr<void> hold);

// Accepts connections on a thread of its own, and serves them with gRPC.
//
// gRPC has no lasting way to tell a service who is on a Unix socket. So each user gets a server and
// a service of their own, and TCP gets two more: one in clear, and one for callers that begin with
// a TLS handshake, which uses OwnCertificate. A server exists only while it is in use, which leaves
// an idle daemon without gRPC's threads and timers.
class Acceptor {
 public:
  using Services = std::vector<std::unique_ptr<grpc::Service>>;

  // Makes the services for all the connections that have this peer.
  using ServiceFactory = std::function<Services(Peer)>;

  // The listening sockets must outlive the acceptor. With `tls`, which must have a client CA, every
  // caller over TCP is kSiteTool.
  Acceptor(std::vector<int> listeners, ServiceFactory factory,
           std::optional<TlsKeys> tls = std::nullopt);

  // Cancels calls in progress, and waits for their handlers to return.
  ~Acceptor();
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

 private:
  const std::vector<int> listeners_;
  const ServiceFactory factory_;
  const std::optional<TlsKeys> tls_;
  const Wakeup stop_;
  std::thread thread_;
};

}  // namespace jobtop
