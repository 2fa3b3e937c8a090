// The table of jobtop's commands. Each command is defined in the file of its name in this folder.
// docs/recipes/command.md says how to add one.
#pragma once

#include <array>

#include "client/cli/command.h"

namespace jobtop {

extern const Subcommand kWatchCommand, kSummaryCommand, kSuggestCommand, kJobsCommand, kPsCommand,
    kStackCommand, kClusterCommand, kNodeCommand, kWebCommand, kMailCommand, kDigestCommand,
    kMailSummaryCommand, kRunCommand, kAcctCommand, kLustreCommand, kDoctorCommand, kPerfLogCommand,
    kEpilogueCommand, kHelpCommand;

// The help and the manual list the commands in this order.
inline constexpr std::array kCommands = {
    &kWatchCommand,   &kSummaryCommand,  &kSuggestCommand,     &kJobsCommand,   &kPsCommand,
    &kStackCommand,   &kClusterCommand,  &kNodeCommand,        &kWebCommand,    &kRunCommand,
    &kAcctCommand,    &kLustreCommand,   &kMailCommand,        &kDigestCommand, &kDoctorCommand,
    &kPerfLogCommand, &kEpilogueCommand, &kMailSummaryCommand, &kHelpCommand,
};

}  // namespace jobtop
