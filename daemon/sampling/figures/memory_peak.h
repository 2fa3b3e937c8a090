// The highest memory that a job used, including at moments that no poll saw. docs/accuracy.md
// explains the method.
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
  uint64_t used_upper_bytes = 0;  // Higher than used_bytes if the level itself is in doubt.
  uint64_t tmpfs_bytes = 0;

  // Only a cgroup gives the remaining fields.
  uint64_t cache_bytes = 0;
  uint64_t kernel_bytes = 0;
  std::optional<uint64_t> charged_peak_bytes;
  std::optional<uint64_t> limit_bytes;
  bool killed = false;  // A process was killed at a limit since the last poll.
};

// What a job's processes did between two samples.
struct ProcessEvidence {
  // One for each process that was read or has ended.
  std::vector<MemoryBounds> bounds_of_processes;
  uint64_t steady_bytes = 0;  // The memory of all other processes.
  // The page faults, since their last reading, of processes that ended with no exit record.
  uint64_t unseen_faults = 0;
  Footprint largest_unrecorded;  // The last reading of the largest such process.
  uint64_t huge_faults = 0;      // The whole node's faults that brought a huge page.
  ProcIo io;
  bool may_lack_io = false;  // A process ended with no exit record of its last reads and writes.
};

// Samples cut a job's life into windows. MemoryPeak takes any number of polls in a window, and at
// its end works out what the peak in it was at least, and at most.
class MemoryPeak {
 public:
  struct Range {
    uint64_t bytes = 0;
    uint64_t upper_bytes = 0;
    double uptime = 0;  // Roughly when the peak was.
    // The share of upper_bytes that only the page faults of unseen processes allow, where there is
    // no cgroup to bound those.
    uint64_t unseen_bytes = 0;
  };

  void AddPoll(const MemoryPoll& poll);

  // The cgroup is gone, so the peak charge in this window's polls does not bound the whole window.
  void NoteChargeUnread() { window_.is_charge_unread = true; }

  // Whether the job may have used memory, since the last poll, that neither bound includes.
  bool may_have_missed_some() const { return may_have_missed_some_; }

  // Reading the processes takes some time, so both the poll just before and the poll just after end
  // the window. Call BeginReadingProcesses between those polls, and EndWindow after the second.
  void BeginReadingProcesses() { before_reading_ = last_; }
  Range EndWindow(const ProcessEvidence& evidence);

  // Returns the peak that this high-water mark proves, if it was that of a process that left no
  // exit record.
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
    uint64_t private_growth_bytes = 0;  // These three add up the rises from poll to poll.
    uint64_t tmpfs_growth_bytes = 0;
    uint64_t cache_growth_bytes = 0;
    // These three come from the cgroup's peak charge. They suppose that the cache moved straight
    // from one poll to the next.
    Range charge_shows;
    Range charge_may_show;  // The next poll can take this back.
    std::optional<uint64_t> charge_allows_bytes;
    uint64_t killed_at_bytes = 0;
    bool is_charge_unread = false;
  };

  // The window in which a process with no exit record had the most room to grow.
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
  uint64_t HighWaterShows(const MemoryBounds& bounds, uint64_t floor_bytes,
                          uint64_t allowed_bytes) const;
  uint64_t ProcessesAllow(const ProcessEvidence& evidence, uint64_t unseen_faults) const;
  uint64_t UnseenTmpfsBytes(const ProcIo& io) const;
  uint64_t ChargeAllows(const ProcessEvidence& evidence) const;
  uint64_t UnseenCacheBytes(uint64_t inflow_bytes) const;

  MemoryPoll last_;
  MemoryPoll before_reading_;
  double cache_grew_uptime_ = 0;
  Window window_;
  Unrecorded unrecorded_;
  bool may_have_missed_some_ = false;
};

}  // namespace jobtop
