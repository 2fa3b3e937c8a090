#include "absl/strings/str_cat.h"
#include "client/cli/help_text.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"

namespace jobtop {
namespace {

struct HelpOptions {
  std::vector<std::string> names;  // There is at most one.
};

void DeclareHelp(OptionList& list, HelpOptions& options) {
  list.SetArguments({"COMMAND", OptionList::Arguments::Count::kAtMostOne,
                     "Name the command to explain, such as summary."},
                    options.names);
}

absl::Status RunHelp(const HelpOptions& options) {
  const std::string name = options.names.empty() ? "" : options.names[0];
  if (const Subcommand* command = FindCommand(kCommands, name))
    return Print(HelpText(kCommands, *command));
  return absl::InvalidArgumentError(absl::StrCat("'", name, "' is not a command; the commands are ",
                                                 ListCommandNames(kCommands)));
}

}  // namespace

const Subcommand kHelpCommand = {
    .name = "help",
    .summary = "Explains a command and its options.",
    .details = "With no command, it lists the commands and explains the live view.",
    .set_up = WithOptions<HelpOptions, DeclareHelp, RunHelp>,
};

}  // namespace jobtop
