// What a command of jobtop is, and how a command line chooses and runs one.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/option_list.h"
#include "common/status.h"

namespace jobtop {

struct Subcommand {
  // Does the command's work with the options that were parsed, and returns the exit status. It
  // prints its own result and warnings. Its caller prints a failure.
  using Runner = std::function<absl::StatusOr<int>()>;

  // The word after "jobtop". It is empty for the one command that runs when no other is named.
  const char* name = "";
  const char* summary = "";  // One short sentence, for the list of commands.
  const char* details = "";  // Further sentences, for the command's own help.

  // Adds the command's options to the list. WithOptions makes this function.
  Runner (*set_up)(OptionList&) = nullptr;

  // Whether the exit status is 0 even after a failure or a bad option.
  bool always_succeeds = false;
};

// Joins the three pieces of a command: its struct of options, the function `Declare(OptionList&,
// Options&)` that binds the fields, and the function `Run(const Options&)`. Run returns an
// absl::Status, or an absl::StatusOr<int> if it chooses its own exit status.
template <typename Options, auto Declare, auto Run>
Subcommand::Runner WithOptions(OptionList& list) {
  const auto options = std::make_shared<Options>();
  Declare(list, *options);
  return [options]() -> absl::StatusOr<int> {
    if constexpr (std::is_same_v<decltype(Run(*options)), absl::Status>) {
      RETURN_IF_ERROR(Run(*options));
      return kExitDone;
    } else {
      return Run(*options);
    }
  };
}

using CommandTable = std::span<const Subcommand* const>;

// Returns the command of this name, or null. The name "" gives the default command.
const Subcommand* FindCommand(CommandTable commands, const std::string& name);

// The names of all commands but the default one, as "summary, jobs, ps".
std::string ListCommandNames(CommandTable commands);

// Runs the command that `words` name, and returns the program's exit status. `words` leaves out the
// program's own name. A command's options may stand before its name as well as after it. A failure
// is printed on standard error.
int RunCommandLine(CommandTable commands, std::vector<std::string> words);

}  // namespace jobtop
