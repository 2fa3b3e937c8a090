#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client/cli/output.h"
#include "client/screen/keys.h"
#include "views/line.h"

namespace jobtop {

// Sets the process's locale from the environment. Returns whether that locale's text is UTF-8.
bool AdoptLocale();

// The whole terminal, driven through ncurses. At most one Terminal exists at a time. The terminal's
// earlier state is restored when the object is destroyed, and when a signal ends or stops the
// program.
class Terminal {
 public:
  // Returns null unless standard input and output are a terminal that can show a screen.
  static std::unique_ptr<Terminal> Open();

  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // One of these descriptors is readable when a key or a signal has come.
  static std::vector<int> fds();

  struct Signals {
    bool resized = false;
    bool asked_to_stop = false;  // The user has pressed Ctrl-Z.
    int ending = 0;              // The signal by which the program should end, or 0.
  };

  // The signals that have come since the last call.
  static Signals ReadSignals();

  // The next key that is waiting, if there is one. This never blocks.
  std::optional<Key> ReadKey() const;

  static TerminalSize size();
  void Draw(const Lines& lines) const;

  // Gives the terminal back to the shell, and returns once the program is in the foreground again.
  static void Stop();

 private:
  explicit Terminal(bool is_utf8);

  const bool is_utf8_;
  std::vector<unsigned> attributes_of_style_;
};

}  // namespace jobtop
