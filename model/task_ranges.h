// Sets of an array's task numbers, in the short forms that schedulers take.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jobtop {

// Both functions take numbers that ascend and do not repeat.

// "3,7-9".
std::string TaskList(const std::vector<uint32_t>& tasks);

struct TaskRange {
  uint32_t first = 0;
  uint32_t last = 0;
  uint32_t step = 1;

  // "3", "7-9" or "2-8:3".
  std::string Text() const;
};

// Few ranges that together hold just these tasks, for schedulers that take one range at a time.
std::vector<TaskRange> TaskRanges(const std::vector<uint32_t>& tasks);

}  // namespace jobtop
