#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/status.h"

namespace jobtop {

// How the help presents an option.
struct OptionText {
  std::string names;       // "--tree", or with a short form "-u,--user".
  std::string value_name;  // "USER". Empty for a flag, which takes no value.
  std::string help;        // One or more whole sentences.
};

// The words that an option takes, each with what it stands for.
template <typename T>
using Choices = std::vector<std::pair<std::string, T>>;

// The options and arguments that one command takes. The command refuses all others. Its help is
// made from this list, and the manual page, docs/usage.md and the completion from that help.
//
// Each method binds an option to a `target`, which must outlive the list. A target keeps its value
// if the option is not given.
class OptionList {
 public:
  struct Option {
    OptionText text;
    bool is_repeatable = false;
    std::function<absl::Status(const std::string&)> store;  // A flag's store is given "".
  };

  // The words of a command line that are not options.
  struct Arguments {
    enum class Count {
      kAtMostOne,
      kOne,
      kAny,
      kCommandLine,  // Any number. The first ends jobtop's own options, as "--" does.
    };

    std::string name;  // "JOBID".
    Count count = Count::kAny;
    std::string help;
  };

  void AddFlag(std::string names, std::string help, bool& target);
  void AddText(const OptionText& text, std::optional<std::string>& target);

  // Adds an option that may be given several times.
  void AddRepeatable(OptionText text, std::vector<std::string>& target);

  // `parse` turns the value into an absl::StatusOr of something that can be assigned to `target`.
  // The user is shown its error after the option's name.
  template <typename Parser, typename Target>
  void AddValue(const OptionText& text, Parser parse, Target& target) {
    options_.push_back(
        {.text = text, .store = [parse, &target](const std::string& value) -> absl::Status {
           ASSIGN_OR_RETURN(target, parse(value));
           return absl::OkStatus();
         }});
  }

  // Adds an option that takes one of a few words. The help and the completion list the words.
  template <typename T, typename Target>
  void AddChoice(const std::string& names, const std::string& help, const Choices<T>& choices,
                 Target& target) {
    std::vector<std::string> words;
    for (const auto& choice : choices) words.push_back(choice.first);
    AddWords(names, help, std::move(words),
             [choices, &target](size_t index) { target = choices[index].second; });
  }

  // Accepts an option that the command has no use for. This is only for options that the manual of
  // a released version gave to the command.
  void AddUnused(std::string names, std::string value_name);

  void SetArguments(Arguments arguments, std::vector<std::string>& target);

  // Adds a check of several options together. Checks run in order, after all values are stored, and
  // may work out further values. A failure should be InvalidArgument.
  void AddCheck(std::function<absl::Status()> check) { checks_.push_back(std::move(check)); }

  const std::vector<Option>& options() const { return options_; }
  const std::optional<Arguments>& arguments() const { return arguments_; }

  // The index of the first of `words` that is neither an option nor an option's value. That word
  // can be "--". The result is words.size() if there is none.
  size_t SkipOptions(const std::vector<std::string>& words) const;

  enum class Outcome { kRun, kHelp };

  // Stores `words` in the targets and runs the checks, unless the words ask for help. Every failure
  // is InvalidArgument. `command` is what errors call the command, such as "jobtop ps".
  absl::StatusOr<Outcome> Parse(const std::string& command, std::vector<std::string> words) const;

 private:
  void AddWords(std::string names, std::string help, std::vector<std::string> words,
                std::function<void(size_t)> choose);
  absl::Status StoreArguments(const std::string& command, std::vector<std::string> words) const;

  std::vector<Option> options_;
  std::optional<Arguments> arguments_;
  std::vector<std::string>* arguments_target_ = nullptr;
  std::vector<std::function<absl::Status()>> checks_;
};

// Parses a whole number above 0, for AddValue.
absl::StatusOr<uint32_t> ParseCount(const std::string& text);

// The error for two options that exclude each other.
absl::Status NotTogether(absl::string_view first, absl::string_view second);

}  // namespace jobtop
