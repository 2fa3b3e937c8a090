#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectors/cgroup/cgroup_files.h"
#include "collectors/cgroup/hierarchy.h"
#include "collectors/directory.h"

namespace jobtop {

// Raw figures for a cgroup and all below it. A field is empty if no file gave it.
struct CgroupReading {
  std::optional<CpuTime> cpu;
  std::optional<double> throttled_seconds;
  std::optional<MemoryLevels> memory;
  std::optional<uint64_t> huge_page_bytes;     // Not part of `memory`.
  std::optional<uint64_t> charged_peak_bytes;  // The kernel's peak, which includes page cache.
  std::optional<uint64_t> memory_limit_bytes;
  std::optional<uint64_t> oom_kills;  // v2 only: see CgroupReader::ReadLocalOomKills.
  std::optional<double> cpu_wait_seconds;
  std::optional<double> memory_wait_seconds;
  std::optional<double> io_wait_seconds;
  std::vector<uint32_t> cpus;
};

// Reads one cgroup in one hierarchy. A job cannot stall it. One thread at a time.
class CgroupReader {
 public:
  CgroupReader(Hierarchy hierarchy, Directory directory)
      : hierarchy_(hierarchy), directory_(std::move(directory)) {}

  const Hierarchy& hierarchy() const { return hierarchy_; }
  const Directory& directory() const { return directory_; }

  // The fields that this hierarchy gives.
  CgroupReading Read();

  // The processes directly in `subgroup`, a relative path that is "" for the cgroup itself.
  std::vector<pid_t> ReadPids(const std::string& subgroup) const;

  // v1 counts a kill only in the victim's own cgroup, and forgets it with that cgroup.
  std::optional<uint64_t> ReadLocalOomKills(const std::string& subgroup) const;

 private:
  // "" if the file cannot be read.
  std::string Text(const std::string& name);
  void ReadUnified(CgroupReading& reading);
  void ReadMemoryV1(CgroupReading& reading);
  void ReadHugePages(const std::string& suffix, CgroupReading& reading);

  Hierarchy hierarchy_;
  Directory directory_;
  std::map<std::string, KernelFile> files_;
};

}  // namespace jobtop
