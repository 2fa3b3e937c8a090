// The highest memory that a job used, moments that nobody saw included. docs/accuracy.md explains.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collectors/procfs/proc_files.h"
#include "daemon/sampling/figures/memory_bounds.h"
#include "jobtop/store/checkpoint.pb.h"

namespace jobtop {

// A job's memory at one moment.
struct MemoryPoll {
  double uptime = 0;
  uint64_t used_bytes = 0;
  uint64_t used_upper_bytes = 0;  // Higher where the level itself is in doubt.
  uint64_t tmpfs_bytes = 0;

  // The rest needs a cgroup.
  uint64_t cache_bytes = 0;
  uint64_t kernel_bytes = 0;
  std::optional<uint64_t> charged_peak_bytes;
  std::optional<uint64_t> limit_bytes;
  bool killed = false;  // A limit has cost a process since the last look.
};

// What a job's processes did between two samples.
struct ProcessEvidence {
  std::vector<MemoryBounds> bounds_of_processes;
  uint64_t steady_bytes = 0;   // Used by the processes that have no swing.
  uint64_t unseen_faults = 0;  // Of processes that ended with no record, since their last reading.
  Footprint largest_unrecorded;  // The last reading of the largest of those.
  uint64_t huge_faults = 0;      // The node's.
  ProcIo io;
};

// Samples cut a job's life into windows. It takes any number of looks in each, and then settles
// what the peak in that window was at least, and at most.
class MemoryPeak {
 public:
  struct Range {
    uint64_t bytes = 0;
    uint64_t upper_bytes = 0;
    double uptime = 0;  // About when.
    // The share of upper_bytes that only the page faults of unseen processes allow, where there is
    // no cgroup to bound those.
    uint64_t unseen_bytes = 0;
  };

  void AddPoll(const MemoryPoll& poll);

  // Processes are read over some time. The looks just before and just after that end the window.
  void BeginReadingProcesses() { before_reading_ = last_; }
  Range EndWindow(const ProcessEvidence& evidence);

  // The peak that this high-water mark proves, if it was that of a process that left no record.
  uint64_t WithUnrecordedHighWater(uint64_t high_water_bytes) const;

  void Save(store::Memory& saved) const;
  void Restore(const store::Memory& saved, double uptime);

 private:
  struct Window {
    uint64_t start_low_bytes = 0;
    uint64_t start_high_bytes = 0;
    uint64_t start_tmpfs_bytes = 0;
    Range seen;
    uint64_t most_tmpfs_bytes = 0;
    uint64_t growth_base_bytes = 0;
    uint64_t private_growth_bytes = 0;  // These three add up the rises from look to look.
    uint64_t tmpfs_growth_bytes = 0;
    uint64_t cache_growth_bytes = 0;
    // These three suppose that the cache only moved straight from one look to the next.
    Range charge_shows;
    Range charge_may_show;  // The next look can take it back.
    std::optional<uint64_t> charge_allows_bytes;
    uint64_t killed_at_bytes = 0;
  };

  // The window in which a process with no record had the most room to grow.
  struct Unrecorded {
    Footprint before;
    uint64_t faults = 0;
    uint64_t huge_faults = 0;
    uint64_t floor_bytes = 0;
    uint64_t reach_bytes = 0;
  };

  void CountPrivateGrowth(const MemoryPoll& poll);
  void WeighCharge(const MemoryPoll& poll);
  void StartWindow();
  uint64_t FloorBytes(const ProcessEvidence& evidence) const;
  uint64_t HighWaterShows(const MemoryBounds& bounds, uint64_t floor_bytes, uint64_t allowed_bytes) const;
  uint64_t ProcessesAllow(const ProcessEvidence& evidence, uint64_t unseen_faults) const;
  uint64_t UnseenTmpfsBytes(const ProcIo& io) const;
  uint64_t ChargeAllows(const ProcIo& io) const;
  uint64_t UnseenCacheBytes(uint64_t inflow_bytes) const;

  MemoryPoll last_;
  MemoryPoll before_reading_;
  double cache_grew_uptime_ = 0;
  Window window_;
  Unrecorded unrecorded_;
};

}  // namespace jobtop
