#include "model/job_script.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace jobtop {

std::vector<std::string> DirectiveWords(absl::string_view line, const SchedulerTraits& scheduler) {
  std::vector<std::string> words;
  if (scheduler.directive_prefix.empty() || !absl::ConsumePrefix(&line, scheduler.directive_prefix))
    return words;
  char quote = 0;
  bool is_in_word = false;
  for (const char c : line) {
    if (quote == 0 && c == '#') break;
    if (quote == 0 && absl::ascii_isspace(c)) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::optional<std::string> JobNameInScript(const std::vector<std::string>& lines,
                                           const SchedulerTraits& scheduler) {
  std::optional<std::string> name;
  for (const std::string& line : lines) {
    const std::vector<std::string> words = DirectiveWords(line, scheduler);
    for (size_t i = 0; i < words.size(); ++i) {
      absl::string_view word = words[i];
      if (word.empty() || word == "-Jd") continue;  // That is LSF's option for a description.
      if (word == scheduler.name_option || word == scheduler.long_name_option) {
        if (++i < words.size()) name = words[i];
      } else if (absl::ConsumePrefix(&word, absl::StrCat(scheduler.long_name_option, "=")) ||
                 absl::ConsumePrefix(&word, scheduler.name_option)) {
        name = std::string(word);
      }
    }
  }
  if (name && scheduler.puts_index_in_task_names) name = name->substr(0, name->find('['));
  return name;
}

}  // namespace jobtop
