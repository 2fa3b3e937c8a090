#include "rpc/dial.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/status.h"

namespace jobtop {
namespace {

// Returns nothing for anything but an internet address.
std::optional<ResolvedAddress> DescribeAddress(const sockaddr* address, uint16_t port) {
  if (address == nullptr) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address->sa_family == AF_INET) {
    const in_addr& ip = reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
    inet_ntop(AF_INET, &ip, text.data(), text.size());
    const uint32_t network = ntohl(ip.s_addr) >> 24U;
    return ResolvedAddress{.text = absl::StrCat(text.data(), ":", port),
                           .is_loopback = network == IN_LOOPBACKNET || network == 0};
  }
  if (address->sa_family != AF_INET6) return std::nullopt;
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
  inet_ntop(AF_INET6, &ip, text.data(), text.size());
  return ResolvedAddress{.text = absl::StrCat("[", text.data(), "]:", port),
                         .is_ipv6 = true,
                         .is_loopback = IN6_IS_ADDR_LOOPBACK(&ip) || IN6_IS_ADDR_UNSPECIFIED(&ip)};
}

}  // namespace

absl::StatusOr<ResolvedAddress> Resolve(const std::string& host, uint16_t port) {
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
    if (auto address = DescribeAddress(found->ai_addr, port)) return *std::move(address);
  }
  return absl::UnavailableError(
      "the host name cannot be resolved to an address; if you typed the name, check its spelling, "
      "and otherwise tell the cluster's administrators");
}

bool IsOwnAddress(const std::string& text, uint16_t port) {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(interfaces, freeifaddrs);
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    const std::optional<ResolvedAddress> own = DescribeAddress(each->ifa_addr, port);
    if (own && !own->is_loopback && own->text == text) return true;
  }
  return false;
}

absl::StatusOr<sockaddr_un> UnixAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    return absl::InvalidArgumentError(absl::StrCat("the socket path '", path, "' must be 1 to ",
                                                   sizeof address.sun_path - 1, " bytes long"));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

absl::StatusOr<UniqueFd> ConnectUnix(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, UnixAddress(path));
  UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd.valid() &&
      connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return fd;
  }
  if (errno == ENOENT || errno == ECONNREFUSED) {
    return absl::UnavailableError(
        absl::StrCat("the monitoring service jobtopd is not running (nothing listens on ", path,
                     "); jobs still run without it. If you did not choose that path yourself, tell "
                     "the cluster's administrators"));
  }
  if (errno == EACCES) {
    return absl::PermissionDeniedError(
        absl::StrCat("you may not use the socket ", path, "; ask its owner for access"));
  }
  return SystemError("cannot connect to " + path);
}

}  // namespace jobtop
