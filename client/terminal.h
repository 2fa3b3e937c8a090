#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client/output.h"
#include "client/screen/keys.h"
#include "views/line.h"

namespace jobtop {

// Takes the locale from the environment, and says whether its text is UTF-8.
bool AdoptLocale();

// The whole terminal, through ncurses. There is at most one at a time. The terminal is put back as
// it was when this goes, and when a signal ends or stops the program.
class Terminal {
 public:
  // Null if standard input and output are not a terminal that can show a screen.
  static std::unique_ptr<Terminal> Open();

  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // One is readable when a key or a signal has come.
  static std::vector<int> fds();

  struct Signals {
    bool resized = false;
    bool asked_to_stop = false;  // Ctrl-Z.
    int ending = 0;              // The signal by which the program should end.
  };
  static Signals TakeSignals();

  // Never waits.
  std::optional<Key> ReadKey() const;

  static TerminalSize size();
  void Draw(const Lines& lines) const;

  // Gives the terminal back to the shell, and returns once the program is in front again.
  static void Stop();

 private:
  explicit Terminal(bool is_utf8);

  const bool is_utf8_;
  std::vector<unsigned> attributes_of_style_;
};

}  // namespace jobtop
