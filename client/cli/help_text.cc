#include "client/cli/help_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace jobtop {
namespace {

constexpr size_t kHelpWidth = 80;
constexpr size_t kOptionHelpColumn = 25;
constexpr size_t kCommandHelpColumn = 12;

// Wraps `text` in lines that start at `column`, after a label in the margin. A label that does not
// fit there gets a line of its own.
std::string Wrap(const std::string& label, absl::string_view text, size_t column) {
  const bool label_fits = label.empty() || label.size() + 2 <= column;
  std::string lines = label_fits ? "" : label + "\n";
  std::string line = label_fits ? label : "";
  line.resize(column, ' ');
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (line.size() > column && line.size() + 1 + word.size() > kHelpWidth) {
      absl::StrAppend(&lines, line, "\n");
      line.assign(column, ' ');
    }
    absl::StrAppend(&line, line.size() > column ? " " : "", word);
  }
  return absl::StrCat(lines, line, "\n");
}

std::string OptionEntry(const OptionText& option) {
  return Wrap(absl::StrCat("  ", absl::StrReplaceAll(option.names, {{",", ", "}}),
                           option.value_name.empty() ? "" : " ", option.value_name),
              option.help, kOptionHelpColumn);
}

std::string Synopsis(const OptionList::Arguments& arguments) {
  using Count = OptionList::Arguments::Count;
  switch (arguments.count) {
    case Count::kAtMostOne:
      return absl::StrCat(" [", arguments.name, "]");
    case Count::kOne:
      return absl::StrCat(" ", arguments.name);
    case Count::kAny:
      return absl::StrCat(" [", arguments.name, "...]");
    case Count::kCommandLine:
      return absl::StrCat(" -- ", arguments.name, " [ARGUMENT...]");
  }
  return "";
}

}  // namespace

std::string FullName(const Subcommand& command) {
  return absl::StrCat("jobtop", *command.name == '\0' ? "" : " ", command.name);
}

std::string HelpText(CommandTable commands, const Subcommand& command) {
  const bool is_default = *command.name == '\0';
  OptionList list;
  const Subcommand::Runner owner_of_targets = command.set_up(list);
  const std::optional<OptionList::Arguments>& arguments = list.arguments();
  std::string text = absl::StrCat("Usage: ", FullName(command), " [OPTION...]",
                                  arguments ? Synopsis(*arguments) : "", "\n");
  if (is_default) text += "       jobtop COMMAND [OPTION...] [ARGUMENT...]\n";
  absl::StrAppend(&text, "\n", Wrap("", absl::StrCat(command.summary, " ", command.details), 0));
  if (is_default) {
    text += "\nCommands:\n";
    for (const Subcommand* each : commands) {
      if (each != &command)
        text += Wrap(absl::StrCat("  ", each->name), each->summary, kCommandHelpColumn);
    }
  }
  if (arguments) {
    absl::StrAppend(&text, "\nArguments:\n",
                    Wrap("  " + arguments->name, arguments->help, kOptionHelpColumn));
  }
  text += "\nOptions:\n";
  for (const OptionList::Option& option : list.options()) text += OptionEntry(option.text);
  return text + OptionEntry({.names = "-h,--help", .help = "Prints this help."});
}

}  // namespace jobtop
