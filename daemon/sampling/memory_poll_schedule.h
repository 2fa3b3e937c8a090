#pragma once

#include <cstddef>
#include <cstdint>

#include "common/token_bucket.h"

namespace jobtop {

// Decides when to poll a job's memory again between samples: often while the memory moves, and ever
// more seldom while it rests. The budget allows 4,000 of the cheapest polls, and then ten a second.
class MemoryPollSchedule {
 public:
  // What is known of the job's memory just after a poll or a sample.
  struct Observation {
    double uptime = 0;
    uint64_t used_bytes = 0;
    uint64_t cache_bytes = 0;
    uint64_t unseen_bytes = 0;  // A running sum of the memory that came and went between polls.
    uint64_t peak_bytes = 0;
    bool must_poll_at_rest = true;  // A spike would matter, and only a poll can see it.
    size_t reads = 0;               // How many files the poll read beyond the fewest possible.
    int thrift = 1;                 // Each read counts this many times against the job's budgets.
  };

  explicit MemoryPollSchedule(double start_uptime);

  // Returns the seconds until the next poll.
  double NextWait(const Observation& observation);

 private:
  Observation moved_;  // The last observation that differed from the one before.
  double moved_uptime_;
  double rose_uptime_ = 0;
  uint64_t highest_bytes_ = 0;
  TokenBucket read_budget_;  // A token is the read of one file.
};

}  // namespace jobtop
