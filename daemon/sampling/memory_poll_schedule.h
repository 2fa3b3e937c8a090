#pragma once

#include <cstddef>
#include <cstdint>

#include "common/token_bucket.h"

namespace jobtop {

// When to look at a job's memory again between samples: often while it moves, ever more seldom
// while it rests, and within a budget: 4,000 of the cheapest looks, and then ten a second.
class MemoryPollSchedule {
 public:
  struct Observation {
    double uptime = 0;
    uint64_t used_bytes = 0;
    uint64_t cache_bytes = 0;
    uint64_t unseen_bytes = 0;  // A running sum of memory that came and went between looks.
    uint64_t peak_bytes = 0;
    bool kernel_keeps_peak = false;
    size_t reads = 0;  // What the look cost beyond the least, in files.
  };

  explicit MemoryPollSchedule(double start_uptime);

  // Seconds until the look after this one.
  double NextWait(const Observation& observation);

 private:
  Observation moved_;  // The last that differed from the one before.
  double moved_uptime_;
  double rose_uptime_ = 0;
  uint64_t highest_bytes_ = 0;
  TokenBucket read_budget_;  // A token is the read of one file.
};

}  // namespace jobtop
