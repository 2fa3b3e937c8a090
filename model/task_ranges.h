// Writes sets of an array's task numbers in the short forms that schedulers accept. The numbers
// must be in ascending order and must not repeat.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jobtop {

// Returns a list such as "3,7-9".
std::string TaskList(const std::vector<uint32_t>& tasks);

struct TaskRange {
  uint32_t first = 0;
  uint32_t last = 0;
  uint32_t step = 1;

  // Returns "3", "7-9" or "2-8:3".
  std::string Text() const;
};

// Returns a small number of ranges that together hold exactly these tasks, for schedulers that
// accept one range at a time.
std::vector<TaskRange> TaskRanges(const std::vector<uint32_t>& tasks);

}  // namespace jobtop
