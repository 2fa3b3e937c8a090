// Standard output, standard error and the terminal.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace jobtop {

// Writes all of `text`. `what` names the destination in an error.
absl::Status WriteAll(int fd, absl::string_view text, absl::string_view what);

absl::Status Print(absl::string_view text);

// Each escapes its text, and prints it as one line on standard error.
void PrintError(absl::string_view message);
void PrintWarnings(const std::vector<std::string>& warnings);

struct TerminalSize {
  size_t columns = 0;
  size_t lines = 0;
};

// Empty unless standard output is a terminal.
std::optional<TerminalSize> OutputTerminal();

// The width to which tables are cut. Output that is not for a terminal is never cut.
size_t OutputWidth();

}  // namespace jobtop
