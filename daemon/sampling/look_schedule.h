#pragma once

#include <cstddef>
#include <cstdint>

namespace jobtop {

// When to look at a job's memory again between samples: often while it moves, ever more seldom
// while it rests, and within a budget: 4,000 of the cheapest looks, and then ten a second.
class LookSchedule {
 public:
  struct Sight {
    double uptime = 0;
    uint64_t used_bytes = 0;
    uint64_t cache_bytes = 0;
    uint64_t unseen_bytes = 0;  // A running sum of memory that came and went between looks.
    uint64_t peak_bytes = 0;
    bool kernel_keeps_peak = false;
    size_t reads = 0;  // What the look cost beyond the least, in files.
  };

  explicit LookSchedule(double start_uptime) : moved_uptime_(start_uptime) {}

  // Seconds until the look after this one.
  double NextWait(const Sight& sight);

 private:
  Sight moved_;  // The last that differed from the one before.
  double moved_uptime_;
  double rose_uptime_ = 0;
  uint64_t highest_bytes_ = 0;
  double paid_until_ = 0;
};

}  // namespace jobtop
