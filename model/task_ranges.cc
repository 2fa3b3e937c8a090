#include "model/task_ranges.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/units.h"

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

std::optional<TaskRange> ParseTaskRange(absl::string_view text) {
  const std::vector<absl::string_view> numbers = absl::StrSplit(text, absl::ByAnyChar("-:"));
  const std::optional<uint32_t> first = ParseUnsigned32(numbers[0]);
  const std::optional<uint32_t> last = numbers.size() > 1 ? ParseUnsigned32(numbers[1]) : first;
  const uint32_t step = numbers.size() > 2 ? ParseUnsigned32(numbers[2]).value_or(0) : 1;
  if (!first || !last || *last < *first || step == 0) return std::nullopt;
  return TaskRange{.first = *first, .last = *last, .step = step};
}

uint32_t CountTasks(const TaskRange& range) { return (range.last - range.first) / range.step + 1; }

std::vector<TaskRange> TaskRangesInId(absl::string_view id) {
  const size_t open = id.find("_[");
  if (open == absl::string_view::npos) return {};
  id.remove_prefix(open + 2);
  std::vector<TaskRange> ranges;
  for (const absl::string_view text : absl::StrSplit(id.substr(0, id.find_first_of("%]")), ',')) {
    const std::optional<TaskRange> range = ParseTaskRange(text);
    if (!range) return {};
    ranges.push_back(*range);
  }
  return ranges;
}

}  // namespace jobtop
