#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>

#include "common/posix.h"
#include "rpc/acceptor.h"

namespace grpc {
class Server;
namespace experimental {
class ExternalConnectionAcceptor;
}  // namespace experimental
}  // namespace grpc

namespace jobtop {

// One gRPC server, and the connections of one peer that it was given. Only one thread may use it.
class PeerServer {
 public:
  // With `tls`, the server speaks TLS, and demands a client certificate if the keys have a CA.
  PeerServer(Peer peer, Acceptor::Services services, const std::optional<TlsKeys>& tls);

  // Cancels calls in progress, and waits for their handlers to return.
  ~PeerServer();
  PeerServer(const PeerServer&) = delete;
  PeerServer& operator=(const PeerServer&) = delete;

  // Hands a connection to gRPC, or closes it if its user has too many on the Unix socket.
  void Adopt(int listener, UniqueFd connection);

  bool IdleFor(double seconds);

 private:
  void ForgetClosed();

  const Peer peer_;
  Acceptor::Services services_;
  std::unique_ptr<grpc::Server> server_;
  // Null on the Unix socket. Only with this does gRPC tell a handler the address of its caller.
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tcp_entrance_;
  std::map<int, ino_t> connections_;
  double last_used_ = 0;
};

}  // namespace jobtop
