// Reads and writes sets of an array's task numbers in the short forms that schedulers use. The
// numbers must be in ascending order and must not repeat.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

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

// Parses "3", "7-9" or "2-8:3". Empty for anything else, and for a range that holds no task.
std::optional<TaskRange> ParseTaskRange(absl::string_view text);
uint32_t CountTasks(const TaskRange& range);

// Returns the ranges in an id such as "123_[4-9:2,12%2]", which stands for tasks that have not
// started. The result is empty for any other form of id.
std::vector<TaskRange> TaskRangesInId(absl::string_view id);

}  // namespace jobtop
