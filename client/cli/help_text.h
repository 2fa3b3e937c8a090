#pragma once

#include <string>

#include "client/cli/command.h"

namespace jobtop {

// The command as a user types it, such as "jobtop ps".
std::string FullName(const Subcommand& command);

// What --help prints, 80 columns wide. The default command's help also lists the other commands.
//
// packaging/completion.bash and tests/support/help_text.py read this text. They rely on its
// headings, and on each entry starting in the third column, with two spaces or more after its
// label.
std::string HelpText(CommandTable commands, const Subcommand& command);

}  // namespace jobtop
