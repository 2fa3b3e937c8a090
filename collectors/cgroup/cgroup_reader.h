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

// What a cgroup is charged for, page cache and kernel memory included. It is never stale.
struct Charge {
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> peak_bytes;
};

struct CgroupMemory {
  MemoryLevels levels;  // They can be 2 s stale if the processes are in cgroups below.
  Charge charge;
  std::optional<uint64_t> limit_bytes;
  ReclaimLevels reclaim;
};

// Raw figures for a cgroup and all below it. A field is empty if no file gave it.
struct CgroupReading {
  std::optional<CpuTime> cpu;
  std::optional<double> throttled_seconds;
  std::optional<CgroupMemory> memory;
  std::optional<uint64_t> huge_page_bytes;  // Not part of `memory`.
  std::optional<uint64_t> memory_limit_bytes;
  std::optional<uint64_t> limit_ooms;  // v2 only: how often a limit left no way out but a kill.
  std::optional<uint64_t> oom_kills;   // v2 only: see CgroupReader::ReadLocalOomKills.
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

  // Parts of that, for a hierarchy with the memory controller. The first costs a few microseconds.
  Charge ReadCharge();
  std::optional<CgroupMemory> ReadMemory();

  // Unlike those of a cgroup that has others below it, the levels of one that has none are fresh.
  std::optional<MemoryLevels> ReadLevels(const std::string& subgroup) const;

  // The processes directly in `subgroup`, a relative path that is "" for the cgroup itself.
  // Unknown if it is there but cannot be read.
  std::optional<std::vector<pid_t>> ReadPids(const std::string& subgroup) const;

  // v1 counts a kill only in the victim's own cgroup, and forgets it with that cgroup.
  std::optional<uint64_t> ReadLocalOomKills(const std::string& subgroup) const;

 private:
  // "" if the file cannot be read.
  std::string Text(const std::string& name);
  void ReadUnified(CgroupReading& reading);
  std::optional<uint64_t> ReadMemoryLimit();
  void ReadHugePages(const std::string& suffix, CgroupReading& reading);

  Hierarchy hierarchy_;
  Directory directory_;
  std::map<std::string, KernelFile> files_;
  bool charges_huge_pages_ = false;
};

}  // namespace jobtop
