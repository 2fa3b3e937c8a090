#include "client/terminal/terminal.h"

#include <langinfo.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <clocale>
#include <csignal>
#include <map>

#include "client/screen/gauges.h"
#include "common/posix.h"

// ncurses is included last and without its macros, because their names are common words.
#define NCURSES_NOMACROS
#include <curses.h>

namespace jobtop {
namespace {

constexpr int kEscapeMilliseconds = 50;
constexpr std::array kHandledSignals = {SIGWINCH, SIGCONT, SIGTSTP, SIGINT,
                                        SIGTERM,  SIGHUP,  SIGQUIT};
constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

// The state that the signal handlers use. It is never freed.
struct SignalState {
  Wakeup wakeup;
  std::array<std::atomic<bool>, NSIG> has_come{};
  std::array<struct sigaction, NSIG> earlier_actions{};
  termios earlier_modes{};
  std::string leaving_sequence;
};
SignalState* signal_state = nullptr;

void NoteSignal(int signal) {
  const int error = errno;
  signal_state->has_come[signal] = true;
  signal_state->wakeup.Raise();
  errno = error;
}

void RestoreAndDie(int signal) {
  [[maybe_unused]] const ssize_t written = write(
      STDOUT_FILENO, signal_state->leaving_sequence.data(), signal_state->leaving_sequence.size());
  tcsetattr(STDOUT_FILENO, TCSANOW, &signal_state->earlier_modes);
  sigaction(signal, &signal_state->earlier_actions[signal], nullptr);
  static_cast<void>(raise(signal));
}

void Handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, nullptr, &signal_state->earlier_actions[signal]);
  // An ignored signal stays ignored. A shell without job control starts programs with SIGTSTP
  // ignored, since nothing would continue them.
  if (signal_state->earlier_actions[signal].sa_handler != SIG_IGN)
    sigaction(signal, &action, nullptr);
}

// Must run before ncurses starts, which would otherwise install handlers of its own.
void InstallHandlers() {
  if (signal_state == nullptr) signal_state = new SignalState();
  tcgetattr(STDOUT_FILENO, &signal_state->earlier_modes);
  for (const int signal : kHandledSignals) Handle(signal, NoteSignal);
  for (const int signal : kFatalSignals) Handle(signal, RestoreAndDie);
}

void RemoveHandlers() {
  for (const int signal : kHandledSignals)
    sigaction(signal, &signal_state->earlier_actions[signal], nullptr);
  for (const int signal : kFatalSignals)
    sigaction(signal, &signal_state->earlier_actions[signal], nullptr);
}

std::string Capability(const char* name) {
  const char* sequence = tigetstr(name);
  return sequence != nullptr ? sequence : "";
}

void FitToWindow() {
  if (const std::optional<TerminalSize> size = OutputTerminal())
    resize_term(static_cast<int>(size->lines), static_cast<int>(size->columns));
  clearok(curscr, true);
}

// How one style is drawn. A colour of -1 is the terminal's default.
struct StyleAttributes {
  Style style;
  attr_t without_colour;
  attr_t with_colour;
  int16_t colour_of_8, background_of_8;
  // These are middle tones, which can be read on white and on black.
  int16_t colour_of_256, background_of_256;
};

constexpr std::array kStyleAttributes = {
    StyleAttributes{Style::kPlain, A_NORMAL, A_NORMAL, -1, -1, -1, -1},
    StyleAttributes{Style::kDim, A_NORMAL, A_NORMAL, -1, -1, 244, -1},
    StyleAttributes{Style::kBold, A_BOLD, A_BOLD, -1, -1, -1, -1},
    StyleAttributes{Style::kAccent, A_NORMAL, A_NORMAL, COLOR_CYAN, -1, 32, -1},
    StyleAttributes{Style::kGood, A_NORMAL, A_NORMAL, COLOR_GREEN, -1, 34, -1},
    StyleAttributes{Style::kWarning, A_BOLD, A_BOLD, COLOR_MAGENTA, -1, 166, -1},
    StyleAttributes{Style::kBad, A_BOLD, A_BOLD, COLOR_RED, -1, 196, -1},
    StyleAttributes{Style::kBar, A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_GREEN, 231, 24},
    StyleAttributes{Style::kSortedBar, A_BOLD | A_UNDERLINE, A_BOLD | A_UNDERLINE, COLOR_WHITE,
                    COLOR_BLUE, 231, 31},
    StyleAttributes{Style::kSelected, A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 16, 152}};

std::vector<unsigned> AttributesOfStyles() {
  const bool has_colour = Environment("NO_COLOR").empty() && has_colors() && start_color() == OK &&
                          use_default_colors() == OK;
  std::vector<unsigned> attributes(kStyleAttributes.size());
  for (const StyleAttributes& each : kStyleAttributes) {
    const auto index = static_cast<int16_t>(each.style);
    attributes[index] = each.without_colour;
    if (!has_colour || index == 0) continue;
    // A terminal with more than 256 colours would take these numbers for RGB values.
    const bool has_256 = COLORS == 256;
    init_pair(index, has_256 ? each.colour_of_256 : each.colour_of_8,
              has_256 ? each.background_of_256 : each.background_of_8);
    attributes[index] = each.with_colour | COLOR_PAIR(index);
  }
  return attributes;
}

std::optional<Key> KeyOfFunction(wint_t code) {
  using Name = Key::Name;
  static const auto* const kKeys =
      new std::map<wint_t, Key>{{KEY_UP, {Name::kUp}},        {KEY_DOWN, {Name::kDown}},
                                {KEY_LEFT, {Name::kLeft}},    {KEY_RIGHT, {Name::kRight}},
                                {KEY_PPAGE, {Name::kPageUp}}, {KEY_NPAGE, {Name::kPageDown}},
                                {KEY_HOME, {Name::kHome}},    {KEY_END, {Name::kEnd}},
                                {KEY_ENTER, {Name::kEnter}},  {KEY_BACKSPACE, {Name::kBackspace}},
                                {KEY_F(1), {.text = "?"}},    {KEY_F(3), {.text = "/"}},
                                {KEY_F(4), {.text = "/"}},    {KEY_F(5), {.text = "t"}},
                                {KEY_F(10), {.text = "q"}}};
  const auto found = kKeys->find(code);
  return found == kKeys->end() ? std::nullopt : std::optional(found->second);
}

std::optional<Key> KeyOfCharacter(wint_t character) {
  constexpr wint_t kControl = 0x1F;
  if (character == '\r' || character == '\n') return Key{Key::Name::kEnter};
  if (character == '\x1b') return Key{Key::Name::kEscape};
  if (character == '\x7f' || character == '\b') return Key{Key::Name::kBackspace};
  if (character == ('U' & kControl)) return Key{Key::Name::kClearLine};
  if (character == ('L' & kControl)) {
    FitToWindow();
    return Key{Key::Name::kRedraw};
  }
  std::array<char, MB_LEN_MAX> bytes{};
  mbstate_t state{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the call has a state of its own.
  const size_t size = wcrtomb(bytes.data(), static_cast<wchar_t>(character), &state);
  if (character < ' ' || size > bytes.size()) return std::nullopt;
  return Key{.text = {bytes.data(), size}};
}

}  // namespace

bool AdoptLocale() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread uses the locale.
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  return absl::string_view(nl_langinfo(CODESET)) == "UTF-8";
  // NOLINTEND(concurrency-mt-unsafe)
}

std::unique_ptr<Terminal> Terminal::Open() {
  if (!OutputTerminal() || isatty(STDIN_FILENO) == 0 || Environment("TERM").empty()) return nullptr;
  const bool is_utf8 = AdoptLocale();
  InstallHandlers();
  use_tioctl(true);  // ncurses then asks the window for its size, and ignores a stale $LINES.
  if (newterm(nullptr, stdout, stdin) == nullptr) {
    RemoveHandlers();
    return nullptr;
  }
  if (Capability("cup").empty()) {
    endwin();
    RemoveHandlers();
    return nullptr;
  }
  return std::unique_ptr<Terminal>(new Terminal(is_utf8));
}

Terminal::Terminal(bool is_utf8) : is_utf8_(is_utf8), attributes_of_style_(AttributesOfStyles()) {
  for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"})
    signal_state->leaving_sequence += Capability(name);
  cbreak();
  noecho();
  nonl();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  typeahead(-1);
  set_escdelay(kEscapeMilliseconds);
  curs_set(0);
}

Terminal::~Terminal() {
  endwin();
  RemoveHandlers();
}

std::vector<int> Terminal::fds() { return {STDIN_FILENO, signal_state->wakeup.fd()}; }

Terminal::Signals Terminal::ReadSignals() {
  signal_state->wakeup.Clear();
  Signals signals;
  for (const int signal : kHandledSignals) {
    if (!signal_state->has_come[signal].exchange(false)) continue;
    if (signal == SIGWINCH || signal == SIGCONT) {
      signals.resized = true;
    } else if (signal == SIGTSTP) {
      signals.asked_to_stop = true;
    } else {
      signals.ending = signal;
    }
  }
  // Under nohup no signal says that the terminal has gone, but poll() reports the hang-up.
  pollfd input{.fd = STDIN_FILENO};
  if (poll(&input, 1, 0) > 0) signals.ending = SIGHUP;
  if (signals.resized) FitToWindow();
  return signals;
}

std::optional<Key> Terminal::ReadKey() const {
  wint_t code = 0;
  for (int kind = 0; (kind = wget_wch(stdscr, &code)) != ERR;) {
    if (kind != KEY_CODE_YES && !is_utf8_ && code > '\x7f') continue;
    if (std::optional<Key> key = kind == KEY_CODE_YES ? KeyOfFunction(code) : KeyOfCharacter(code))
      return key;
  }
  return std::nullopt;
}

TerminalSize Terminal::size() {
  return {.columns = static_cast<size_t>(getmaxx(stdscr)),
          .lines = static_cast<size_t>(getmaxy(stdscr))};
}

void Terminal::Draw(const Lines& lines) const {
  werase(stdscr);
  for (size_t y = 0; y < lines.size(); ++y) {
    wmove(stdscr, static_cast<int>(y), 0);
    for (const Line::Span& span : lines[y].spans()) {
      wattrset(stdscr, static_cast<int>(attributes_of_style_[static_cast<size_t>(span.style)]));
      waddstr(stdscr, (is_utf8_ ? span.text : InAscii(span.text)).c_str());
    }
  }
  wrefresh(stdscr);
}

void Terminal::Stop() {
  endwin();
  struct sigaction ours {};
  sigaction(SIGTSTP, &signal_state->earlier_actions[SIGTSTP], &ours);
  static_cast<void>(raise(SIGTSTP));
  sigaction(SIGTSTP, &ours, nullptr);
  // After the shell's `bg`, tcdrain() stops the program again until it is in the foreground.
  tcdrain(STDOUT_FILENO);
  def_shell_mode();
  FitToWindow();
}

}  // namespace jobtop
