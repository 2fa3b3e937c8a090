#include "client/cli/option_list.h"

#include <algorithm>
#include <deque>

#include <CLI/CLI.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/units.h"

namespace jobtop {
namespace {

std::vector<std::string> NamesOf(const OptionList::Option& option) {
  return absl::StrSplit(option.text.names, ',');
}

absl::Status BadUsage(const std::string& command, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(problem, "; see '", command, " --help'"));
}

// A command line, sorted by option.
struct SortedWords {
  bool asks_for_help = false;
  // Each option has a list of the values that it was given. A flag that is set has one value.
  std::vector<std::vector<std::string>> values;
  std::vector<std::string> arguments;
};

// CLI11 only sorts the words. jobtop's own parsers read the values, since their errors are clearer.
absl::StatusOr<SortedWords> SortWords(const std::vector<OptionList::Option>& options,
                                      const std::string& command,
                                      const std::vector<std::string>& words) {
  CLI::App app;
  SortedWords sorted{.values = std::vector<std::vector<std::string>>(options.size())};
  std::deque<bool> flags(options.size());
  for (size_t i = 0; i < options.size(); ++i) {
    const OptionText& text = options[i].text;
    if (text.value_name.empty()) {
      app.add_flag(text.names, flags[i]);
    } else {
      app.add_option(text.names, sorted.values[i])->allow_extra_args(false);
    }
  }
  app.add_option("arguments", sorted.arguments);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return SortedWords{.asks_for_help = true};
  } catch (const CLI::ExtrasError&) {
    return BadUsage(
        command, absl::StrCat("'", app.remaining().at(0), "' is not an option of '", command, "'"));
  } catch (const CLI::ArgumentMismatch&) {
    // An option takes the next word whatever it is, so only the last word can lack its value.
    return BadUsage(command, absl::StrCat(words.back(), " needs a value"));
  } catch (const CLI::ParseError& error) {
    return BadUsage(command, error.what());
  }
  for (size_t i = 0; i < options.size(); ++i) {
    if (flags[i]) sorted.values[i] = {""};
  }
  return sorted;
}

}  // namespace

void OptionList::AddFlag(std::string names, std::string help, bool& target) {
  AddValue(
      {.names = std::move(names), .help = std::move(help)},
      [](const std::string& /*value*/) { return absl::StatusOr<bool>(true); }, target);
}

void OptionList::AddText(const OptionText& text, std::optional<std::string>& target) {
  AddValue(
      text, [](const std::string& value) { return absl::StatusOr<std::string>(value); }, target);
}

void OptionList::AddRepeatable(OptionText text, std::vector<std::string>& target) {
  options_.push_back({.text = std::move(text),
                      .is_repeatable = true,
                      .store = [&target](const std::string& value) {
                        target.push_back(value);
                        return absl::OkStatus();
                      }});
}

void OptionList::AddWords(std::string names, std::string help, std::vector<std::string> words,
                          std::function<void(size_t)> choose) {
  OptionText text{std::move(names), absl::StrJoin(words, "|"), std::move(help)};
  auto store = [words = std::move(words), choose = std::move(choose)](const std::string& value) {
    if (const auto found = std::ranges::find(words, value); found != words.end()) {
      choose(found - words.begin());
      return absl::OkStatus();
    }
    if (words.size() == 1)
      return absl::InvalidArgumentError(absl::StrCat("the only choice is '", words[0], "'"));
    std::vector<std::string> sorted = words;
    std::ranges::sort(sorted);
    return absl::InvalidArgumentError(
        absl::StrCat("'", value, "' is not one of ", absl::StrJoin(sorted, ", ")));
  };
  options_.push_back({.text = std::move(text), .store = std::move(store)});
}

void OptionList::AddUnused(std::string names, std::string value_name) {
  options_.push_back({.text = {std::move(names), std::move(value_name),
                               "This command accepts the option, but has no use for it."},
                      .store = [](const std::string& /*value*/) { return absl::OkStatus(); }});
}

void OptionList::SetArguments(Arguments arguments, std::vector<std::string>& target) {
  arguments_ = std::move(arguments);
  arguments_target_ = &target;
}

size_t OptionList::SkipOptions(const std::vector<std::string>& words) const {
  size_t index = 0;
  while (index < words.size() && words[index].starts_with('-') && words[index] != "--") {
    const std::string& word = words[index++];
    const bool takes_value = std::ranges::any_of(options_, [&word](const Option& option) {
      return !option.text.value_name.empty() && std::ranges::count(NamesOf(option), word) > 0;
    });
    if (takes_value && index < words.size() && words[index] != "--") ++index;
  }
  return index;
}

absl::Status OptionList::StoreArguments(const std::string& command,
                                        std::vector<std::string> words) const {
  using Count = Arguments::Count;
  size_t most = 0;
  if (arguments_) {
    const Count count = arguments_->count;
    most = count == Count::kAtMostOne || count == Count::kOne ? 1 : SIZE_MAX;
    if (words.empty() && count == Count::kOne)
      return BadUsage(command, absl::StrCat("'", command, "' needs a ", arguments_->name));
  }
  if (words.size() > most)
    return BadUsage(command, absl::StrCat("'", words[most], "' is not expected here"));
  if (arguments_) *arguments_target_ = std::move(words);
  return absl::OkStatus();
}

absl::StatusOr<OptionList::Outcome> OptionList::Parse(const std::string& command,
                                                      std::vector<std::string> words) const {
  // CLI11 must not see another program's command line, whose options it would take for ours.
  std::vector<std::string> command_line;
  if (arguments_ && arguments_->count == Arguments::Count::kCommandLine) {
    const auto start = words.begin() + SkipOptions(words);
    command_line.assign(start != words.end() && *start == "--" ? start + 1 : start, words.end());
    words.erase(start, words.end());
  }
  ASSIGN_OR_RETURN(SortedWords sorted, SortWords(options_, command, words));
  if (sorted.asks_for_help) return Outcome::kHelp;
  sorted.arguments.insert(sorted.arguments.end(), command_line.begin(), command_line.end());
  RETURN_IF_ERROR(StoreArguments(command, std::move(sorted.arguments)));

  for (size_t i = 0; i < options_.size(); ++i) {
    const std::string name = absl::StrJoin(NamesOf(options_[i]), ", ");
    if (sorted.values[i].size() > 1 && !options_[i].is_repeatable)
      return BadUsage(command, name + " can be given only once");
    for (const std::string& value : sorted.values[i]) {
      if (const absl::Status stored = options_[i].store(value); !stored.ok())
        return absl::InvalidArgumentError(absl::StrCat(name, ": ", stored.message()));
    }
  }
  for (const std::function<absl::Status()>& check : checks_) RETURN_IF_ERROR(check());
  return Outcome::kRun;
}

absl::StatusOr<uint32_t> ParseCount(const std::string& text) {
  if (const std::optional<uint32_t> count = ParseUnsigned32(text); count > 0U) return *count;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a whole number above 0"));
}

absl::Status NotTogether(absl::string_view first, absl::string_view second) {
  return absl::InvalidArgumentError(
      absl::StrCat(first, " and ", second, " cannot be used together; give only one"));
}

}  // namespace jobtop
