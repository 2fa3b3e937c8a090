// The smallest memory limit under which a job would have run as well. docs/accuracy.md explains.
#pragma once

#include <cstdint>
#include <optional>

#include "collectors/cgroup/cgroup_reader.h"
#include "daemon/sampling/figures/mapped_reuse.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// What a job's processes show of its need, at one sample. Unlike a cgroup, they show the files that
// somebody else had brought into the page cache.
struct NeedEvidence {
  uint64_t kernel_bytes = 0;  // Page tables and kernel stacks.
  uint64_t locked_file_bytes = 0;
  uint64_t mapped_file_bytes = 0;  // Besides the locked ones.
  uint64_t reread_file_bytes = 0;
  uint64_t huge_page_bytes = 0;
  uint64_t lazy_free_bytes = 0;  // Known to be given back, and not written to since.
};

// Like MemoryPeak, it takes any number of looks between two samples, and then settles that window.
class MemoryNeed {
 public:
  // `counted_huge_page_bytes` are those that a controller of their own counts for the job.
  void AddPoll(const CgroupMemory& memory, uint64_t counted_huge_page_bytes);

  // `used_bytes` is the most that the job can have used in the window. It takes the job's counters
  // and swap from the messages, and raises the peaks of the need's parts in `usage`.
  void EndWindow(uint64_t used_bytes, const NeedEvidence& processes, const v1::Activity& activity,
              v1::Usage& usage);

  uint64_t bytes() const { return bytes_; }

  void Restore(const v1::Usage& usage);

 private:
  // The highest of each figure among the looks.
  struct Window {
    uint64_t used_bytes = 0;
    uint64_t kept_bytes = 0;  // Used, less what was given back.
    uint64_t kernel_bytes = 0;
    uint64_t locked_bytes = 0;
    uint64_t mapped_bytes = 0;
    uint64_t huge_page_bytes = 0;
  };

  uint64_t RereadBytes(const NeedEvidence& processes, const v1::Usage& usage);
  bool UpdateThrashing();

  std::optional<CgroupMemory> last_;
  Window window_;
  Window latest_;  // Of the last look alone.
  uint64_t lazy_bytes_at_start_ = 0;
  MappedReuse mapped_;
  uint64_t cached_read_bytes_ = 0;  // Read through calls but not from storage, so far.
  std::optional<uint64_t> thrashed_pages_at_rest_;
  uint64_t bytes_ = 0;
};

}  // namespace jobtop
