// Listening sockets, all of them non-blocking.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/posix.h"

namespace jobtop {

// A Unix socket that every user may connect to, removed again by the destructor.
class UnixListener {
 public:
  // Makes the directory if it is missing, and replaces a socket that nobody listens on.
  static absl::StatusOr<std::unique_ptr<UnixListener>> Open(const std::string& path);

  UnixListener(UniqueFd fd, std::string path);
  ~UnixListener();
  UnixListener(const UnixListener&) = delete;
  UnixListener& operator=(const UnixListener&) = delete;

  int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
  std::string path_;
  ino_t inode_;
};

// A TCP port. Any user can take a port that is free, so a listener can wait for its port.
// Thread-safe, except that only one thread may call Retry.
class TcpListener {
 public:
  // Listens on `host`, or on every IPv4 and IPv6 address if `host` is empty. A port that is taken
  // is no error, but shows in status(). The message of either ends with `remedy`.
  static absl::StatusOr<std::shared_ptr<TcpListener>> Open(const std::string& host, uint16_t port,
                                                           const std::string& remedy);

  // Tries to listen, unless it does already, and returns whether it has just begun. Never blocks.
  bool Retry();

  // While the port is taken, the descriptor is -1 and the status is an error.
  int fd() const { return is_listening_ ? fd_.get() : -1; }
  absl::Status status() const { return is_listening_ ? absl::OkStatus() : taken_; }

 private:
  sockaddr_storage address_{};
  socklen_t address_size_ = 0;
  absl::Status taken_;
  UniqueFd fd_;
  std::atomic<bool> is_listening_ = false;
};

}  // namespace jobtop
