#include "model/report/stack_report.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace jobtop {
namespace {

bool IsOwnFrame(const v1::Frame& frame) { return frame.kind() == v1::CODE_KIND_UNSPECIFIED; }

bool IsWorking(const v1::StackGroup& group) {
  return group.running() == group.count() && !group.frames().empty() &&
         (IsOwnFrame(group.frames(0)) || group.frames(0).kind() == v1::CODE_KIND_MATHS);
}

// Whether a group of further threads says something that the main threads of its program do not.
bool TellsMore(const v1::StackGroup& threads, const v1::Stacks& stacks) {
  // The threads of MPI and of idle thread pools have none of the program's calls.
  if (!threads.frames().empty() && std::ranges::none_of(threads.frames(), IsOwnFrame)) return false;
  bool has_main_threads = false;
  for (const v1::StackGroup& main : stacks.groups()) {
    if (!main.main_threads() || !MayShareAProcess(main, threads)) continue;
    if (WaitsForThreads(main) || (threads.running() > 0 && !IsWorking(main))) return true;
    has_main_threads = true;
  }
  return !has_main_threads;
}

bool IsShownByDefault(const v1::StackGroup& group, const v1::Stacks& stacks) {
  if (group.blocked() > 0) return true;
  if (group.launchers()) return false;
  return group.main_threads() || TellsMore(group, stacks);
}

}  // namespace

bool WaitsForThreads(const v1::StackGroup& group) {
  if (group.frames().empty()) return false;
  const v1::Frame& call = group.frames(0);
  if (call.kind() != v1::CODE_KIND_SYSTEM) return call.kind() == v1::CODE_KIND_OPENMP;
  constexpr auto kWords = std::to_array<absl::string_view>(
      {"cnd_", "futex", "mtx_", "pthread_", "sem_", "syscall", "thrd_"});
  return std::ranges::any_of(
      kWords, [&call](absl::string_view word) { return absl::StrContains(call.function(), word); });
}

bool MayShareAProcess(const v1::StackGroup& a, const v1::StackGroup& b) {
  return a.command() == b.command() && (!a.has_pid() || !b.has_pid() || a.pid() == b.pid());
}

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
