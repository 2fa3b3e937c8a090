// Reads the node's counters of energy and traffic.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "collectors/paths.h"

namespace jobtop {

struct NodeCounter {
  std::string key;  // The key is unique on the node.
  // What the counter adds to: a field of v1::Meters, or one of the names below.
  std::string figure;
  // Empty if the counter cannot be read, or is stuck at its maximum.
  std::optional<uint64_t> value;
  // The figure's units in one unit of `value`.
  double scale = 1;
  uint64_t wrap = 0;              // Where the counter starts again, or 0 if a fall means a reset.
  double most_per_second = 1e12;  // A faster rise is a fault.
  // If this is set, a counter that stands still is broken.
  bool always_rises = false;
};
using NodeCounters = std::vector<NodeCounter>;

inline constexpr const char* kNodeBusySeconds = "node_busy_seconds";
inline constexpr const char* kLustreReads = "lustre_reads";
inline constexpr const char* kLustreWrites = "lustre_writes";
inline constexpr const char* kLustreReadBytes = "lustre_read_bytes";
inline constexpr const char* kLustreWriteBytes = "lustre_write_bytes";
inline constexpr const char* kLustreOperationPrefix = "lustre:";

// Each of these may block, and returns no counters if the node has no such equipment.
NodeCounters ReadRapl(const KernelRoots& roots);
NodeCounters ReadInfiniband(const KernelRoots& roots);
NodeCounters ReadEthernet(const KernelRoots& roots);
NodeCounters ReadNfs(const KernelRoots& roots);
NodeCounters ReadLustreClient(const KernelRoots& roots);

// The time for which the node's CPUs have been busy, added up. `proc` is where procfs is mounted.
NodeCounter ReadBusyTime(const std::string& proc);

NodeCounters ParseMountStats(absl::string_view text);
NodeCounters ParseLustreMount(const std::string& path, absl::string_view text);

// Returns the counter's rise in its figure's unit, or nothing if the rise cannot be true.
std::optional<double> RiseOf(const NodeCounter& before, const NodeCounter& now, double seconds);

}  // namespace jobtop
