// Writing to standard output and standard error.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace jobtop {

// Writes `text` to standard output as it is, so the caller must have escaped it.
absl::Status Print(absl::string_view text);

// These two escape each message, and print it as one line on standard error.
void PrintError(absl::string_view message);
void PrintWarnings(const std::vector<std::string>& warnings);

struct TerminalSize {
  size_t columns = 0;
  size_t lines = 0;
};

// The size of the terminal on standard output. Empty if standard output is not a terminal.
std::optional<TerminalSize> OutputTerminal();

// The width to which tables are cut. Output that does not go to a terminal is never cut.
size_t OutputWidth();

}  // namespace jobtop
