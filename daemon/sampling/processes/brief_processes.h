// Estimates the memory of a job's short-lived processes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace jobtop {

// If a job runs many short commands, samples catch some of them. The ones that were caught stand
// for the others, of which only the sum of their page faults is known.
class BriefProcesses {
 public:
  // Adds a process that has ended after little work, with the most memory that it was seen to use.
  void Add(uint64_t peak_bytes) {
    ++count_;
    most_at_once_ = std::max(most_at_once_, ++in_sample_);
    largest_bytes_ = std::max(largest_bytes_, peak_bytes);
  }

  void EndSample() { in_sample_ = 0; }

  // The most memory that such processes use together. Empty until enough of them have been seen.
  std::optional<uint64_t> MostBytes() const {
    constexpr uint64_t kFewest = 8;
    if (count_ < kFewest * most_at_once_ || count_ == 0) return std::nullopt;
    return (most_at_once_ + 1) * largest_bytes_;
  }

 private:
  uint64_t count_ = 0;
  uint64_t in_sample_ = 0;
  uint64_t most_at_once_ = 0;
  uint64_t largest_bytes_ = 0;
};

}  // namespace jobtop
