#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/web/gates.h"
#include "rpc/listeners.h"

namespace jobtop {

// Where the pages are served: a port on the loopback interface, or a Unix socket.
class PageListener {
 public:
  // `address` is a port, "HOST:PORT", or a path with a slash in it. If it is empty, any free port
  // is taken. Fails for a host that is not the loopback interface.
  static absl::StatusOr<PageListener> Open(const std::string& address);

  bool is_unix() const { return unix_ != nullptr; }
  int fd() const { return is_unix() ? unix_->fd() : tcp_->fd(); }

  // Admits whoever has url(), as the owner of this process.
  Gate GateForOwner(bool sees_all) const;

  // For a Unix socket, the address works once the socket has been forwarded.
  std::string url() const;

  // Sentences that say how to open url() from another computer.
  std::string Directions() const;

 private:
  std::shared_ptr<UnixListener> unix_;
  std::shared_ptr<TcpListener> tcp_;
  std::string host_ = "127.0.0.1";
  uint16_t port_ = 9315;
  std::string target_;  // What ssh must forward to.
  std::string secret_;
};

// Blocks the signals that end a server. Call it before any thread is started.
void BlockStopSignals();

// Waits for one of those signals.
void AwaitStopSignal();

}  // namespace jobtop
