#include "rpc/listeners.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "rpc/dial.h"

namespace jobtop {
namespace {

constexpr int kListenerFlags = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

ino_t InodeAt(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

absl::Status RemoveStaleSocket(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return absl::OkStatus();
  if (!S_ISSOCK(status.st_mode)) {
    return absl::FailedPreconditionError(
        absl::StrCat(path, " exists and is not a socket; choose another path with --socket"));
  }
  if (!absl::IsUnavailable(ConnectUnix(path).status())) {
    return absl::FailedPreconditionError(absl::StrCat(
        "another jobtopd is listening on ", path, "; stop it, or choose another with --socket"));
  }
  unlink(path.c_str());
  return absl::OkStatus();
}

// Leaves errno set if the result is not valid.
UniqueFd ListenAt(const sockaddr_storage& address, socklen_t size) {
  UniqueFd fd(socket(address.ss_family, kListenerFlags, 0));
  if (!fd.valid()) return fd;
  const int on = 1;
  const int off = 0;
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address.ss_family == AF_INET6) {
    setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  if (bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0) {
    const int error = errno;
    fd.Reset();
    errno = error;
  }
  return fd;
}

}  // namespace

absl::StatusOr<std::unique_ptr<UnixListener>> UnixListener::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, UnixAddress(path));
  RETURN_IF_ERROR(RemoveStaleSocket(path));
  UniqueFd fd(socket(AF_UNIX, kListenerFlags, 0));
  // Modes are set at creation, because a later chmod by path could be led to another file.
  const mode_t mask = umask(0);
  if (const size_t slash = path.rfind('/'); slash != std::string::npos) {
    mkdir(path.substr(0, slash).c_str(), 0755);
  }
  umask(0111);
  const int bound = bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  umask(mask);
  if (bound != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot listen on ", path, ": ", ErrnoText(errno), "; choose another path with --socket"));
  }
  return std::make_unique<UnixListener>(std::move(fd), path);
}

UnixListener::UnixListener(UniqueFd fd, std::string path)
    : fd_(std::move(fd)), path_(std::move(path)), inode_(InodeAt(path_)) {}

UnixListener::~UnixListener() {
  if (InodeAt(path_) == inode_) unlink(path_.c_str());
}

absl::StatusOr<std::shared_ptr<TcpListener>> TcpListener::Open(const std::string& host,
                                                               uint16_t port,
                                                               const std::string& remedy) {
  const auto failure = [&](const std::string& cause) {
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ",
                                                      host.empty() ? "" : host + " ", "port ", port,
                                                      ": ", cause, "; ", remedy));
  };
  auto listener = std::make_shared<TcpListener>();
  listener->taken_ = failure(ErrnoText(EADDRINUSE));
  std::string cause = "the name cannot be resolved";
  // A name prefers IPv4, as callers do. For every address, an IPv6 socket serves both families.
  for (const int family : {host.empty() ? AF_INET6 : AF_INET, host.empty() ? AF_INET : AF_INET6}) {
    const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.empty() ? nullptr : host.c_str(), absl::StrCat(port).c_str(), &hints,
                    &found) != 0) {
      continue;
    }
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
    std::memcpy(&listener->address_, found->ai_addr, found->ai_addrlen);
    listener->address_size_ = found->ai_addrlen;
    if (listener->Retry() || errno == EADDRINUSE) return listener;
    cause = ErrnoText(errno);
  }
  return failure(cause);
}

bool TcpListener::Retry() {
  if (is_listening_) return false;
  fd_ = ListenAt(address_, address_size_);
  is_listening_ = fd_.valid();
  return is_listening_;
}

}  // namespace jobtop
