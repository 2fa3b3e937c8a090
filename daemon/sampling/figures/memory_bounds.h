// Works out what two readings of a process say about its memory in between.
#pragma once

#include <cstdint>
#include <limits>

namespace jobtop {

// A process's memory at one reading. All fields are zero before its birth.
struct Footprint {
  uint64_t used_bytes = 0;  // Resident memory without mapped files. Shared pages count in full.
  uint64_t file_bytes = 0;
  uint64_t high_water_bytes = 0;  // The high-water mark of those two together.
  uint64_t faults = 0;
  uint64_t mapped_write_bytes = 0;  // Bytes written to files other than through write calls.
};

// What is known of the memory that one process used between two readings.
struct MemoryBounds {
  // When the process lived, if it was born or ended in between and the moment is known.
  double from_uptime = -std::numeric_limits<double>::infinity();
  double to_uptime = std::numeric_limits<double>::infinity();

  // What the process used at the first reading, and at the second.
  uint64_t before_bytes = 0;
  uint64_t after_bytes = 0;
  uint64_t held_bytes = 0;      // The process never used less.
  uint64_t possible_bytes = 0;  // The process never used more.
  uint64_t faulted_bytes = 0;   // The process brought in no more new memory than this.
  uint64_t proven_bytes = 0;    // The process used this much at some moment.
  uint64_t likely_bytes = 0;    // The same, if the node's huge page faults were the process's own.
};

// `huge_faults` is the number of the node's page faults between the two readings that brought a
// huge page.
MemoryBounds BoundsBetween(const Footprint& before, const Footprint& after, uint64_t huge_faults);

// Returns the most memory that `faults` page faults can have brought in, if up to `huge_faults` of
// them brought a huge page.
uint64_t FaultedBytes(uint64_t faults, uint64_t huge_faults);

}  // namespace jobtop
