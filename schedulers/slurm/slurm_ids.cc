#include "schedulers/slurm/slurm_ids.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "model/task_ranges.h"
#include "schedulers/values.h"

namespace jobtop {

bool IsSluid(absl::string_view text) {
  return text.size() == 14 && text[0] == 's' &&
         text.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == absl::string_view::npos;
}

std::optional<std::string> ParseSlurmStep(absl::string_view text) {
  text = text.substr(0, text.find('+'));  // The components of a step count as one.
  if (text == "batch" || text == "4294967294" || text == "4294967291") return "batch";
  if (text == "extern" || text == "4294967295" || text == "4294967292") return "extern";
  if (text == "interactive" || text == "4294967290") return "interactive";
  const std::optional<uint32_t> number = ParseUnsigned32(text);
  if (!number) return std::nullopt;
  return absl::StrCat(*number);
}

std::optional<uint32_t> CountArrayTasks(absl::string_view id) {
  const std::vector<TaskRange> ranges = TaskRangesInId(id);
  if (ranges.empty()) return std::nullopt;
  uint32_t count = 0;
  for (const TaskRange& range : ranges) count += CountTasks(range);
  return count;
}

std::optional<JobReference> ParseSlurmJobId(absl::string_view typed) {
  typed = absl::StripAsciiWhitespace(typed);
  JobReference job;
  if (const size_t dot = typed.find('.'); dot != absl::string_view::npos) {
    const std::optional<std::string> step = ParseSlurmStep(typed.substr(dot + 1));
    if (!step) return std::nullopt;
    job.step = *step;
    typed = typed.substr(0, dot);
  }
  if (IsSluid(typed)) {
    job.id = job.node_id = std::string(typed);
    return job;
  }

  const size_t mark = typed.find_first_of("_+");
  const std::optional<uint32_t> number = ParseUnsigned32(typed.substr(0, mark));
  if (!number || *number == 0) return std::nullopt;
  job.id = job.node_id = absl::StrCat(*number);
  if (mark == absl::string_view::npos) return job;

  const absl::string_view rest = typed.substr(mark + 1);
  const bool is_array = typed[mark] == '_';
  // squeue shows the waiting tasks of an array as a range, which stands for the array.
  if (is_array && absl::StartsWith(rest, "[") && absl::EndsWith(rest, "]")) return job;
  const std::optional<uint32_t> index = ParseUnsigned32(rest);
  if (!index) return std::nullopt;
  absl::StrAppend(&job.id, is_array ? "_" : "+", *index);
  job.node_id = is_array ? job.id : absl::StrCat(uint64_t{*number} + *index);
  return job;
}

}  // namespace jobtop
