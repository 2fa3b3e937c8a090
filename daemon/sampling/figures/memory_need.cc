#include "daemon/sampling/figures/memory_need.h"

#include <algorithm>
#include <utility>

#include "collectors/procfs/proc_files.h"
#include "common/units.h"

namespace jobtop {
namespace {

uint64_t UnreclaimableKernelBytes(const CgroupMemory& memory) {
  // cgroup v1 does not say how much kernel memory is reclaimable. But the kernel's records of
  // cached pages (buffer heads, and the tree that finds them) take up to this share of their size,
  // and are freed with them.
  constexpr uint64_t kCacheBytesOfRecordByte = 32;
  return Excess(memory.levels.kernel_bytes,
                memory.reclaim.reclaimable_kernel_bytes.value_or(
                    memory.levels.cache_bytes.value_or(0) / kCacheBytesOfRecordByte));
}

}  // namespace

void MemoryNeed::AddPoll(const CgroupMemory& memory, uint64_t counted_huge_page_bytes) {
  last_ = memory;
  latest_ = {
      .used_bytes = memory.levels.used_bytes,
      .kept_bytes = Excess(memory.levels.used_bytes, memory.levels.lazy_free_bytes),
      .kernel_bytes = UnreclaimableKernelBytes(memory),
      .locked_bytes = memory.reclaim.locked_cache_bytes,
      .mapped_bytes = Excess(memory.reclaim.mapped_cache_bytes, memory.reclaim.locked_cache_bytes),
      .huge_page_bytes = counted_huge_page_bytes + memory.reclaim.huge_page_bytes};
  for (const auto figure : {&Window::used_bytes, &Window::kept_bytes, &Window::kernel_bytes,
                            &Window::locked_bytes, &Window::mapped_bytes, &Window::huge_page_bytes})
    window_.*figure = std::max(window_.*figure, latest_.*figure);
}

// The kernel moves a cached page to its active list when a second call reads it (mm/swap.c). The
// page stays there when the job has turned to other work, so it counts only while the job reads.
uint64_t MemoryNeed::RereadBytes(const NeedEvidence& processes, const v1::Usage& usage) {
  const uint64_t cached_reads = Excess(usage.read_bytes(), usage.storage_read_bytes());
  if (cached_reads < cached_read_bytes_ + kMiB) {
    cached_read_bytes_ = std::min(cached_read_bytes_, cached_reads);
    return 0;
  }
  cached_read_bytes_ = cached_reads;
  const uint64_t active = last_ ? last_->reclaim.active_cache_bytes : 0;
  return std::min(cached_reads, std::max(active, processes.reread_file_bytes));
}

// Returns whether the job is at its limit, and since it got there has had to fetch again evicted
// pages worth a tenth of that limit.
bool MemoryNeed::UpdateThrashing() {
  if (!last_ || !last_->limit_bytes) return false;
  const uint64_t limit = *last_->limit_bytes;
  const uint64_t pages = last_->reclaim.thrashed_pages;
  if (!thrashed_pages_at_rest_ || last_->charge.bytes.value_or(0) < limit - limit / 10)
    thrashed_pages_at_rest_ = pages;
  return Excess(pages, *thrashed_pages_at_rest_) * PageBytes() > limit / 10;
}

void MemoryNeed::EndWindow(uint64_t used_bytes, const NeedEvidence& processes,
                           const v1::Activity& activity, v1::Usage& usage) {
  const Window window = std::exchange(window_, latest_);
  // What was given back during the window may have been in use together with all the rest.
  const uint64_t given_back =
      std::min({std::exchange(lazy_bytes_at_start_, latest_.used_bytes - latest_.kept_bytes),
                window.used_bytes - window.kept_bytes, processes.lazy_free_bytes});
  uint64_t kernel = std::max(window.kernel_bytes, processes.kernel_bytes);
  // Kernel memory that was being freed during a poll is already within the upper bound of the
  // memory used.
  if (last_ && last_->charge.peak_bytes) {
    kernel =
        std::min(kernel, Excess(*last_->charge.peak_bytes + window.huge_page_bytes, used_bytes));
  }
  const uint64_t locked = std::max(window.locked_bytes, processes.locked_file_bytes);
  // Without a cgroup, the memory used has the huge pages already.
  const uint64_t huge_pages = last_ ? Excess(processes.huge_page_bytes, window.huge_page_bytes) : 0;
  const uint64_t resident = Excess(used_bytes, given_back) + kernel + locked;

  // Samples can keep missing the moments at which brief processes have their files mapped. What
  // such a process had resident beyond all the memory that the job has used must have been files.
  const uint64_t mapped_by_exited = Excess(processes.exited_high_water_bytes,
                                           std::max(used_bytes, usage.memory_peak_bytes()) +
                                               std::max(locked, usage.locked_file_peak_bytes()));
  uint64_t files =
      RereadBytes(processes, usage) +
      mapped_.Add({.mapped_bytes = std::max(
                       {window.mapped_bytes, processes.mapped_file_bytes, mapped_by_exited}),
                   .cpu_seconds = usage.cpu_seconds(),
                   .fetched_bytes = Excess(usage.storage_read_bytes(), usage.read_bytes())});
  // However large its files are, the job did run under its limit.
  if (const bool thrashes = UpdateThrashing(); last_ && last_->limit_bytes) {
    const uint64_t room = Excess(*last_->limit_bytes, resident);
    files = thrashes ? room : std::min(files, room);
  }
  bytes_ = std::max(bytes_, resident + files + huge_pages + activity.swap_bytes());

  usage.set_kernel_peak_bytes(std::max(usage.kernel_peak_bytes(), kernel));
  usage.set_locked_file_peak_bytes(std::max(usage.locked_file_peak_bytes(), locked));
  usage.set_reused_file_peak_bytes(std::max(usage.reused_file_peak_bytes(), files));
  usage.set_huge_page_peak_bytes(std::max(usage.huge_page_peak_bytes(), huge_pages));
}

void MemoryNeed::Restore(const v1::Usage& usage) {
  // A checkpoint of a release that does not measure the need has only the peak.
  bytes_ =
      usage.has_memory_need_bytes() ? usage.memory_need_bytes() : usage.memory_peak_upper_bytes();
  mapped_.Restore(usage.reused_file_peak_bytes());
  cached_read_bytes_ = Excess(usage.read_bytes(), usage.storage_read_bytes());
}

}  // namespace jobtop
