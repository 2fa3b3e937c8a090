// Parsers for cgroup files, whose formats are in the kernel's
// Documentation/admin-guide/cgroup-v2.rst and cgroup-v1/. Each parser returns nothing if the text
// lacks the figure.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

struct CpuTime {
  double seconds = 0;
  std::optional<double> user_share;  // From 0 to 1. The kernel only samples the split.
};

// Parses cpu.stat of cgroup v2.
std::optional<CpuTime> ParseCpuStat(absl::string_view text);

// Parses cpuacct.usage and cpuacct.stat of cgroup v1.
std::optional<CpuTime> ParseCpuacct(absl::string_view usage, absl::string_view stat);

// Parses cpu.stat of either version.
std::optional<double> ParseThrottledSeconds(absl::string_view text);

// A job's memory by kind, at one moment.
struct MemoryLevels {
  uint64_t used_bytes = 0;   // Anonymous memory, tmpfs and huge pages.
  uint64_t tmpfs_bytes = 0;  // The share of used_bytes that is shared memory or tmpfs.
  std::optional<uint64_t> cache_bytes;
  std::optional<uint64_t> swap_bytes;
  uint64_t kernel_bytes = 0;        // Page tables, stacks and the like.
  uint64_t unattributed_bytes = 0;  // Memory that is charged, but not yet in memory.stat.
  uint64_t faults = 0;              // Page faults so far.
  // The share of used_bytes that was given back with MADV_FREE. A page that has been written to
  // since stays in this figure until the kernel tries to reclaim it (mm/vmscan.c).
  uint64_t lazy_free_bytes = 0;
};

// The figures that tell how much of a cgroup's memory the kernel could take away without harm.
struct ReclaimLevels {
  uint64_t active_cache_bytes = 0;  // Page cache that was used again after it had been read.
  uint64_t mapped_cache_bytes = 0;
  uint64_t locked_cache_bytes = 0;
  uint64_t huge_page_bytes = 0;  // Huge pages that are charged as other memory is.
  std::optional<uint64_t> reclaimable_kernel_bytes;  // cgroup v1 does not give this.
  // How many pages of cache were needed again soon after they had been evicted, so far.
  uint64_t thrashed_pages = 0;
};

// These parse memory.stat, which covers a cgroup and all below it. The levels leave out huge pages,
// unless those are charged as other memory is. They also leave out kernel memory on v1, and swap on
// v2.
std::optional<MemoryLevels> ParseMemoryStatV1(absl::string_view text);
std::optional<MemoryLevels> ParseMemoryStatV2(absl::string_view text);

ReclaimLevels ParseReclaimLevels(absl::string_view text, bool is_v2);

// Parses memory.max or memory.limit_in_bytes. Returns nothing for either way of saying "no limit".
std::optional<uint64_t> ParseMemoryLimit(absl::string_view text);

// Returns the total of the "some" line of a pressure file.
std::optional<double> ParsePressureSeconds(absl::string_view text);

// Parses cgroup.procs, and leaves out the zeros that stand for processes in other pid namespaces.
std::vector<pid_t> ParsePids(absl::string_view text);

}  // namespace jobtop
