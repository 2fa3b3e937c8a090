// What two readings of a process say of its memory in between.
#pragma once

#include <cstdint>
#include <limits>

namespace jobtop {

// A process at one reading. All zero before its birth.
struct Footprint {
  uint64_t used_bytes = 0;  // Resident, without mapped files. Shared pages count in full.
  uint64_t file_bytes = 0;
  uint64_t high_water_bytes = 0;  // Of both together.
  uint64_t faults = 0;
  uint64_t mapped_write_bytes = 0;  // Written to files other than through calls.
};

struct MemoryBounds {
  // When it lived, if it was born or ended in between and the moment is known.
  double from_uptime = -std::numeric_limits<double>::infinity();
  double to_uptime = std::numeric_limits<double>::infinity();

  uint64_t before_bytes = 0;
  uint64_t after_bytes = 0;
  uint64_t held_bytes = 0;      // It never used less.
  uint64_t possible_bytes = 0;  // It never used more.
  uint64_t faulted_bytes = 0;   // It brought in no more new memory.
  uint64_t proven_bytes = 0;    // It used this much at some moment,
  uint64_t likely_bytes = 0;    // or this much, if the node's huge page faults were its own.
};

// `huge_faults` is the number of the node's faults in that time that brought a huge page.
MemoryBounds BoundsBetween(const Footprint& before, const Footprint& after, uint64_t huge_faults);

// The most memory that this many faults can have brought in.
uint64_t FaultedBytes(uint64_t faults, uint64_t huge_faults);

}  // namespace jobtop
