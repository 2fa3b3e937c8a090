// Listening sockets, all of them non-blocking.
#pragma once

#include <sys/types.h>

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

// Listens on `host`, or on every IPv4 and IPv6 address if `host` is empty. An error's message ends
// with `remedy`.
absl::StatusOr<UniqueFd> ListenTcp(const std::string& host, uint16_t port,
                                   const std::string& remedy);

}  // namespace jobtop
