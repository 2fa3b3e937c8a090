#include "model/task_ranges.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace jobtop {
namespace {

std::vector<TaskRange> GroupTasks(const std::vector<uint32_t>& tasks, bool allows_steps) {
  std::vector<TaskRange> ranges;
  for (const uint32_t task : tasks) {
    if (!ranges.empty()) {
      TaskRange& range = ranges.back();
      if (allows_steps && range.first == range.last) range.step = task - range.last;
      if (task - range.last == range.step) {
        range.last = task;
        continue;
      }
    }
    ranges.push_back({.first = task, .last = task});
  }
  return ranges;
}

}  // namespace

std::string TaskRange::Text() const {
  if (first == last) return absl::StrCat(first);
  return absl::StrCat(first, "-", last, step > 1 ? absl::StrCat(":", step) : "");
}

std::string TaskList(const std::vector<uint32_t>& tasks) {
  return absl::StrJoin(GroupTasks(tasks, /*allows_steps=*/false), ",",
                       [](std::string* out, const TaskRange& range) { *out += range.Text(); });
}

std::vector<TaskRange> TaskRanges(const std::vector<uint32_t>& tasks) {
  return GroupTasks(tasks, /*allows_steps=*/true);
}

}  // namespace jobtop
