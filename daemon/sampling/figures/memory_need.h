// A job's need: the smallest memory limit under which it would have run as well. docs/accuracy.md
// explains the method.
#pragma once

#include <cstdint>
#include <optional>

#include "collectors/cgroup/cgroup_reader.h"
#include "daemon/sampling/figures/mapped_reuse.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// What a job's processes show of its need, at one sample. Unlike a cgroup, they also show the files
// that somebody else had brought into the page cache.
struct NeedEvidence {
  uint64_t kernel_bytes = 0;  // Page tables and kernel stacks.
  uint64_t locked_file_bytes = 0;
  uint64_t mapped_file_bytes = 0;  // Without the locked files.
  // The highest resident size, with mapped files, of a process that ended since the last sample.
  uint64_t exited_high_water_bytes = 0;
  uint64_t reread_file_bytes = 0;
  uint64_t huge_page_bytes = 0;
  uint64_t lazy_free_bytes = 0;  // Given back with MADV_FREE, and not written to since.
};

// Works out one job's need. Like MemoryPeak, it takes any number of memory polls in the window
// between two samples, and judges the window when it ends.
class MemoryNeed {
 public:
  // `counted_huge_page_bytes` are the huge pages that the hugetlb controller counts for the job.
  void AddPoll(const CgroupMemory& memory, uint64_t counted_huge_page_bytes);

  // `used_bytes` is the most that the job can have used in the window. The job's counters and swap
  // come from the two messages, and the peaks of the need's components are raised in `usage`.
  void EndWindow(uint64_t used_bytes, const NeedEvidence& processes, const v1::Activity& activity,
                 v1::Usage& usage);

  // The highest need of any window so far.
  uint64_t bytes() const { return bytes_; }

  void Restore(const v1::Usage& usage);

 private:
  // The highest value of each figure among a window's polls.
  struct Window {
    uint64_t used_bytes = 0;
    uint64_t kept_bytes = 0;  // Used memory, less what was given back with MADV_FREE.
    uint64_t kernel_bytes = 0;
    uint64_t locked_bytes = 0;
    uint64_t mapped_bytes = 0;
    uint64_t huge_page_bytes = 0;
  };

  uint64_t RereadBytes(const NeedEvidence& processes, const v1::Usage& usage);
  bool UpdateThrashing();

  std::optional<CgroupMemory> last_;
  Window window_;
  Window latest_;  // The figures of the last poll alone.
  uint64_t lazy_bytes_at_start_ = 0;
  MappedReuse mapped_;
  uint64_t cached_read_bytes_ = 0;  // The job's total through read calls, less that from storage.
  std::optional<uint64_t> thrashed_pages_at_rest_;
  uint64_t bytes_ = 0;
};

}  // namespace jobtop
