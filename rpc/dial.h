// Socket addresses: finding a node's, and recognising one's own.
#pragma once

#include <sys/un.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "common/posix.h"

namespace jobtop {

struct ResolvedAddress {
  std::string text;  // "10.0.0.7:9310" or "[fd00::7]:9310".
  bool is_ipv6 = false;
  bool is_loopback = false;
};

// Resolves a host name, and prefers IPv4, which clusters' networks route more often. Blocks for as
// long as DNS does.
absl::StatusOr<ResolvedAddress> Resolve(const std::string& host, uint16_t port);

// Whether `text` is one of this host's addresses, with `port`. A loopback address does not count,
// since every host has it.
bool IsOwnAddress(const std::string& text, uint16_t port);

// Fails if the path is too long for a socket.
absl::StatusOr<sockaddr_un> UnixAddress(const std::string& path);

// Opens a non-blocking connection. An error says why there is no daemon, and what to do.
absl::StatusOr<UniqueFd> ConnectUnix(const std::string& path);

}  // namespace jobtop
