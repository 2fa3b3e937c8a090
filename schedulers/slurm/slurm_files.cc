#include "schedulers/slurm/slurm_files.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/units.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

// Returns what a letter of sbatch's "filename pattern" stands for in the name of a script's output
// file, or "" if that is unknown.
std::string PatternValue(char letter, const v1::Facts& facts) {
  // Outside an array, Slurm writes its own mark for "no value" as the index.
  constexpr uint32_t kNoIndex = 4294967294;
  const std::pair<std::string, std::string> ids = absl::StrSplit(facts.display_id(), '_');
  const std::optional<uint32_t> index = ParseUnsigned32(ids.second);
  switch (letter) {
    case 'A':
      return index ? ids.first : facts.job_id();
    case 'a':
      return absl::StrCat(index.value_or(kNoIndex));
    case 'b':
      return absl::StrCat(index.value_or(kNoIndex) % 10);
    case 'J':
    case 'j':
      return facts.job_id();
    case 'N':
      return facts.script_host().substr(0, facts.script_host().find('.'));
    case 'n':
    case 't':
      return "0";
    case 's':
      return "batch";
    case 'u':
      return facts.user();
    case 'x':
      return facts.name();
    default:
      return "";
  }
}

std::string ExpandPattern(absl::string_view pattern, const v1::Facts& facts) {
  constexpr uint32_t kMostDigits = 10;
  if (absl::StrContains(pattern, '\\')) return absl::StrReplaceAll(pattern, {{"\\", ""}});
  std::string path;
  while (absl::StrContains(pattern, '%')) {
    const size_t mark = pattern.find('%');
    const size_t end = pattern.find_first_not_of("0123456789", mark + 1);
    if (end == absl::string_view::npos) break;
    const char letter = pattern[end];
    const std::string value = letter == '%' ? "%" : PatternValue(letter, facts);
    if (value.empty()) return "";
    const uint32_t width = ParseUnsigned32(pattern.substr(mark + 1, end - mark - 1)).value_or(0);
    const bool is_number = absl::StrContains("AabJjnt", letter);
    const size_t zeros = is_number ? Excess(std::min(width, kMostDigits), value.size()) : 0;
    absl::StrAppend(&path, pattern.substr(0, mark), std::string(zeros, '0'), value);
    pattern.remove_prefix(end + 1);
  }
  return absl::StrCat(path, pattern);
}

}  // namespace

void SetSlurmFiles(absl::string_view output, absl::string_view error, v1::Facts& facts) {
  if (facts.script_host().empty()) return;
  // For a task of an array, Slurm 22.05 shows the default file of an ordinary job.
  const std::string default_file =
      absl::StrCat(facts.work_dir(), "/slurm-", facts.job_id(), ".out");
  const auto path_of = [&](absl::string_view pattern) {
    const bool is_task = absl::StrContains(facts.display_id(), '_');
    return ExpandPattern(is_task && pattern == default_file ? "slurm-%A_%a.out" : pattern, facts);
  };
  SetOutputFiles(path_of(output), path_of(error), facts);
}

}  // namespace jobtop
