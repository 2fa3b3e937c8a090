#include "client/cli/progress_line.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/output.h"
#include "common/clock.h"
#include "common/posix.h"

namespace jobtop {
namespace {

constexpr size_t kProgressColumns = 48;
// Spaces erase the line on any terminal. They also cover a "^C" that was echoed after it.
constexpr absl::string_view kBlankProgress =
    "\r                                                  \r";

std::atomic<bool> progress_is_drawn = false;

// A signal handler may call this.
void EraseProgress() {
  if (!progress_is_drawn.exchange(false)) return;
  [[maybe_unused]] const ssize_t ignored =
      write(STDERR_FILENO, kBlankProgress.data(), kBlankProgress.size());
}

void EraseProgressAndEnd(int number) {
  EraseProgress();
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

void EraseProgressOnSignals() {
  for (const int number : {SIGINT, SIGTERM}) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
      static_cast<void>(std::signal(number, EraseProgressAndEnd));
  }
}

// A command in the background must not write over what the user is typing.
bool IsInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

ProgressLine::ProgressLine(std::string text) : text_(std::move(text)) {
  if (isatty(STDERR_FILENO) == 0) return;
  EraseProgressOnSignals();
  thread_ = std::thread(&ProgressLine::KeepDrawing, this);
}

ProgressLine::~ProgressLine() { Stop(); }

void ProgressLine::Show(std::string text) {
  const absl::MutexLock lock(&mutex_);
  text_ = std::move(text);
}

void ProgressLine::Count(const char* stage, size_t done, size_t total) {
  if (!thread_.joinable()) return;
  Show(absl::StrCat(stage, ": ", done, total > 0 ? absl::StrCat(" of ", total) : "",
                    done == 1 && total <= 1 ? " job" : " jobs"));
}

void ProgressLine::Hide() {
  const absl::MutexLock lock(&mutex_);
  text_.clear();
  EraseProgress();
}

void ProgressLine::Stop() {
  if (!thread_.joinable()) return;
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  thread_.join();
  EraseProgress();
}

void ProgressLine::KeepDrawing() {
  const absl::MutexLock lock(&mutex_);
  double pause = 0.5;
  while (!Clock::Real().Await(mutex_, absl::Condition(&stopping_), Uptime() + pause)) {
    pause = 0.2;
    if (text_.empty() || IsInBackground()) continue;
    std::string line = text_;
    line.resize(kProgressColumns, ' ');
    progress_is_drawn = true;
    WriteAll(STDERR_FILENO, "\r" + line, "").IgnoreError();
  }
}

}  // namespace jobtop
