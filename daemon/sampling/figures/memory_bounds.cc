#include "daemon/sampling/figures/memory_bounds.h"

#include <algorithm>

#include "collectors/procfs/proc_files.h"
#include "common/units.h"

namespace jobtop {
namespace {

// Returns how much of a rise in a high-water mark was memory, since the mark also includes mapped
// files. New memory costs a fault for each page, while a read fault in a mapped file brings 16
// pages or more (fault_around_pages in mm/memory.c).
uint64_t MemoryInRise(uint64_t rise_bytes, uint64_t faulted_bytes) {
  constexpr uint64_t kFilePagesOfFault = 16;
  const uint64_t file_faults_bytes = Excess(rise_bytes, faulted_bytes) / (kFilePagesOfFault - 1);
  return std::min(rise_bytes, Excess(faulted_bytes, file_faults_bytes));
}

}  // namespace

uint64_t FaultedBytes(uint64_t faults, uint64_t huge_faults) {
  const uint64_t pages_of_huge_page = PageBytes() / sizeof(uint64_t);
  return PageBytes() * (faults + std::min(faults, huge_faults) * (pages_of_huge_page - 1));
}

MemoryBounds BoundsBetween(const Footprint& before, const Footprint& after, uint64_t huge_faults) {
  const uint64_t faults = Excess(after.faults, before.faults);
  MemoryBounds bounds{.before_bytes = before.used_bytes,
                      .after_bytes = after.used_bytes,
                      .faulted_bytes = FaultedBytes(faults, huge_faults)};
  bounds.held_bytes = std::min(before.used_bytes, Excess(after.used_bytes, bounds.faulted_bytes));

  // Running a new program starts a new high-water mark, and loses the old one.
  const bool high_water_was_reset = after.high_water_bytes < before.high_water_bytes;
  uint64_t reach = before.used_bytes + bounds.faulted_bytes;
  if (!high_water_was_reset) {
    const uint64_t least_file_bytes = std::min(before.file_bytes, after.file_bytes);
    reach = std::min(reach, Excess(after.high_water_bytes, least_file_bytes));
  }
  bounds.possible_bytes = std::max({reach, before.used_bytes, after.used_bytes});
  if (after.high_water_bytes == before.high_water_bytes) return bounds;

  const uint64_t base = high_water_was_reset ? 0 : before.used_bytes;
  const uint64_t rise =
      Excess(after.high_water_bytes, base + std::max(before.file_bytes, after.file_bytes));
  if (rise == 0) return bounds;
  // A write to a mapped file costs a fault for each page too.
  const uint64_t written = Excess(after.mapped_write_bytes, before.mapped_write_bytes);
  bounds.proven_bytes = base + MemoryInRise(rise, Excess(FaultedBytes(faults, 0), written));
  // If a rise is mostly a file even with the node's huge pages, those did not make it.
  const uint64_t with_huge_pages = MemoryInRise(rise, Excess(bounds.faulted_bytes, written));
  bounds.likely_bytes = with_huge_pages > rise / 2 ? base + with_huge_pages : bounds.proven_bytes;
  return bounds;
}

}  // namespace jobtop
