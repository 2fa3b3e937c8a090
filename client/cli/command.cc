#include "client/cli/command.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/help_text.h"
#include "client/cli/output.h"

namespace jobtop {
namespace {

// Removes the name of a command from `words`, if they have one, and returns the command to run.
absl::StatusOr<const Subcommand*> ChooseCommand(CommandTable commands,
                                                std::vector<std::string>& words) {
  const Subcommand* by_default = FindCommand(commands, "");
  OptionList list;
  const Subcommand::Runner owner_of_targets = by_default->set_up(list);
  const size_t index = list.SkipOptions(words);
  if (index == words.size() || words[index].empty()) return by_default;
  if (const Subcommand* named = FindCommand(commands, words[index])) {
    words.erase(words.begin() + index);
    return named;
  }
  // Without this, a mistyped command would be taken for a job id, and the real id would be blamed.
  if (index > 0 || !std::ranges::all_of(words[0], absl::ascii_islower)) return by_default;
  return absl::InvalidArgumentError(
      absl::StrCat("'", words[0], "' is not a job id or a command; the commands are ",
                   ListCommandNames(commands)));
}

absl::StatusOr<int> ParseAndRun(CommandTable commands, const Subcommand& command,
                                std::vector<std::string> words) {
  OptionList list;
  const Subcommand::Runner run = command.set_up(list);
  ASSIGN_OR_RETURN(const OptionList::Outcome outcome,
                   list.Parse(FullName(command), std::move(words)));
  if (outcome == OptionList::Outcome::kRun) return run();
  RETURN_IF_ERROR(Print(HelpText(commands, command)));
  return kExitDone;
}

int ReportFailure(const absl::Status& failure) {
  PrintError(failure.message());
  return ExitStatusFor(failure);
}

}  // namespace

const Subcommand* FindCommand(CommandTable commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Subcommand::name);
  return found == commands.end() ? nullptr : *found;
}

std::string ListCommandNames(CommandTable commands) {
  std::vector<std::string> names;
  for (const Subcommand* command : commands) {
    if (*command->name != '\0') names.emplace_back(command->name);
  }
  return absl::StrJoin(names, ", ");
}

int RunCommandLine(CommandTable commands, std::vector<std::string> words) {
  const absl::StatusOr<const Subcommand*> command = ChooseCommand(commands, words);
  if (!command.ok()) return ReportFailure(command.status());
  const absl::StatusOr<int> result = ParseAndRun(commands, **command, std::move(words));
  const int status = result.ok() ? *result : ReportFailure(result.status());
  return (*command)->always_succeeds ? kExitDone : status;
}

}  // namespace jobtop
