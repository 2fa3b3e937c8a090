#include "model/report/stack_report.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace jobtop {
namespace {

bool IsOwnFrame(const v1::Frame& frame) { return frame.kind() == v1::CODE_KIND_UNSPECIFIED; }

bool InnermostCallHas(const v1::StackGroup& group, std::initializer_list<absl::string_view> words) {
  return !group.frames().empty() && std::ranges::any_of(words, [&group](absl::string_view word) {
    return absl::StrContains(group.frames(0).function(), word);
  });
}

bool IsWaitingShell(const v1::StackGroup& group) {
  constexpr auto kShells =
      std::to_array<absl::string_view>({"bash", "csh", "dash", "ksh", "sh", "tcsh", "zsh"});
  // A script's process has the script's name, so the shell is recognised by its program.
  const auto is_shell = [&kShells](const v1::Frame& frame) {
    return std::ranges::count(kShells, frame.module()) > 0;
  };
  return InnermostCallHas(group, {"wait", "sigsuspend"}) &&
         std::ranges::any_of(group.frames(), is_shell);
}

bool IsWorking(const v1::StackGroup& group) {
  return group.running() == group.count() && !group.frames().empty() &&
         (IsOwnFrame(group.frames(0)) || group.frames(0).kind() == v1::CODE_KIND_MATHS);
}

// Python's frames do not show the call of the C library, so their files are what tells.
bool WaitsForThreads(const v1::StackGroup& group) {
  if (group.frames().empty() || IsWorking(group)) return false;
  const v1::Frame& innermost = group.frames(0);
  return innermost.kind() == v1::CODE_KIND_OPENMP ||
         InnermostCallHas(group,
                          {"pthread_", "sem_", "futex", "syscall", "thrd_", "cnd_", "mtx_"}) ||
         innermost.file() == "threading.py" || innermost.file() == "queue.py" ||
         innermost.file() == "selectors.py";
}

// Whether a group of further threads says something that the main threads of its program do not.
bool TellsMore(const v1::StackGroup& threads, const v1::Stacks& stacks) {
  // The threads of MPI and of idle thread pools have none of the program's calls.
  if (!threads.frames().empty() && std::ranges::none_of(threads.frames(), IsOwnFrame)) return false;
  bool has_main_threads = false;
  for (const v1::StackGroup& main : stacks.groups()) {
    if (!main.main_threads() || main.command() != threads.command()) continue;
    if (WaitsForThreads(main) || (threads.running() > 0 && !IsWorking(main))) return true;
    has_main_threads = true;
  }
  return !has_main_threads;
}

bool IsShownByDefault(const v1::StackGroup& group, const v1::Stacks& stacks) {
  if (group.blocked() > 0) return true;
  if (group.launchers()) return false;
  return group.main_threads() ? !IsWaitingShell(group) : TellsMore(group, stacks);
}

}  // namespace

ShownStacks ChooseStackGroups(const v1::Stacks& stacks, bool all_threads) {
  const auto choose = [&stacks](const auto& is_shown) {
    ShownStacks shown;
    for (const v1::StackGroup& group : stacks.groups()) {
      if (is_shown(group)) {
        shown.groups.push_back(&group);
      } else {
        shown.hidden_threads += group.count();
      }
    }
    return shown;
  };
  ShownStacks shown = choose(
      [&](const v1::StackGroup& group) { return all_threads || IsShownByDefault(group, stacks); });
  // A job in which only launchers run is stuck in one of them.
  if (shown.groups.empty())
    return choose([](const v1::StackGroup& group) { return group.main_threads(); });
  return shown;
}

}  // namespace jobtop
