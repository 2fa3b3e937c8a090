#include "client/cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "common/posix.h"
#include "common/text.h"

namespace jobtop {

absl::Status Print(absl::string_view text) { return WriteAll(STDOUT_FILENO, text, "the output"); }

void PrintError(absl::string_view message) {
  WriteAll(STDERR_FILENO, absl::StrCat("jobtop: ", EscapeForTerminal(message), "\n"), "")
      .IgnoreError();
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) PrintError("warning: " + warning);
}

std::optional<TerminalSize> OutputTerminal() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return TerminalSize{.columns = size.ws_col > 0 ? size.ws_col : size_t{80},
                      .lines = size.ws_row > 0 ? size.ws_row : size_t{24}};
}

size_t OutputWidth() {
  const std::optional<TerminalSize> terminal = OutputTerminal();
  return terminal ? terminal->columns : SIZE_MAX;
}

}  // namespace jobtop
