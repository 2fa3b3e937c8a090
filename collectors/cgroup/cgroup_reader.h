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

// What a cgroup is charged for, page cache and kernel memory included. Unlike memory.stat, the
// charge is never stale. On cgroup v2 the peak needs Linux 5.19.
struct Charge {
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> peak_bytes;
};

struct CgroupMemory {
  // The levels can be 2 s stale if the processes are in cgroups further down (mm/memcontrol.c).
  MemoryLevels levels;
  Charge charge;
  std::optional<uint64_t> limit_bytes;
  ReclaimLevels reclaim;
  size_t cpu_count =
      0;  // How many CPUs can charge the cgroup. The reader leaves this to its caller.
};

// Raw figures for a cgroup and all below it. A field is empty if no file gave it.
struct CgroupReading {
  std::optional<CpuTime> cpu;
  std::optional<double> throttled_seconds;
  std::optional<CgroupMemory> memory;
  std::optional<uint64_t> huge_page_bytes;  // Huge pages that `memory` does not include.
  std::optional<uint64_t> memory_limit_bytes;
  std::optional<uint64_t> limit_ooms;  // v2 only: how often a limit left no way out but a kill.
  std::optional<uint64_t> oom_kills;   // v2 only: see CgroupReader::ReadLocalOomKills.
  std::optional<double> cpu_wait_seconds;
  std::optional<double> memory_wait_seconds;
  std::optional<double> io_wait_seconds;
  std::vector<uint32_t> cpus;
};

// Reads one cgroup in one hierarchy. A job cannot stall a call. Only one thread may use a reader at
// a time.
class CgroupReader {
 public:
  CgroupReader(Hierarchy hierarchy, Directory directory)
      : hierarchy_(hierarchy), directory_(std::move(directory)) {}

  const Hierarchy& hierarchy() const { return hierarchy_; }
  const Directory& directory() const { return directory_; }

  // Reads all the fields that this hierarchy gives.
  CgroupReading Read();

  // These read only the memory, in a hierarchy with that controller. ReadCharge costs a few
  // microseconds.
  Charge ReadCharge();
  std::optional<CgroupMemory> ReadMemory();

  // Reads the levels of a cgroup further down. They are fresh if it has no cgroups below it.
  std::optional<MemoryLevels> ReadLevels(const std::string& subgroup) const;

  // Lists the processes directly in `subgroup`, a relative path that is "" for the cgroup itself.
  // Returns nothing if the cgroup is there but cannot be read.
  std::optional<std::vector<pid_t>> ReadPids(const std::string& subgroup) const;

  // Reads the count of OOM kills on cgroup v1, which counts a kill only in the victim's own cgroup,
  // and forgets it with that cgroup.
  std::optional<uint64_t> ReadLocalOomKills(const std::string& subgroup) const;

 private:
  // Returns a file's text, or "" if it cannot be read.
  std::string Text(const std::string& name);
  void ReadUnified(CgroupReading& reading);
  std::optional<uint64_t> ReadPeakCharge();
  std::optional<uint64_t> ReadMemoryLimit();
  void ReadHugePages(const std::string& suffix, CgroupReading& reading);

  Hierarchy hierarchy_;
  Directory directory_;
  std::map<std::string, KernelFile> files_;
  bool charges_huge_pages_ = false;
};

}  // namespace jobtop
