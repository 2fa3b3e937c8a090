// Lists of hosts in the compact form that Slurm and pdsh use, and addresses with ports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace jobtop {

inline constexpr size_t kMaxHosts = 100'000;

// Expands "n[01-03,07],r[1-2]n[1-4]" in order, keeping zero padding and dropping repeats. Names may
// carry a port, and "[::1]:9310" is an address, not a range. Refuses more than kMaxHosts.
absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list);

// The first name in a list, without expanding the rest.
std::string FirstHost(absl::string_view list);

// Joins neighbouring names that differ only in their last number into ranges. ExpandHostList is the
// inverse.
std::string CompressHostList(const std::vector<std::string>& hosts);

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here. ":9310" has an empty host.
  std::optional<uint16_t> port;
};

// Splits "host", "host:port", ":port", "[v6]:port" or a bare IPv6 address.
absl::StatusOr<HostPort> ParseHostPort(absl::string_view text);

}  // namespace jobtop
