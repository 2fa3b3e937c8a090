#include "probe/unwind/unwinder.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "probe/unwind/frame_pointer.h"
#include "probe/unwind/stack_walker.h"

namespace jobtop {
namespace {

probe::ProcessStacks ThreadsWithoutCalls(const ProcessSnapshot& process) {
  probe::ProcessStacks stacks;
  stacks.set_omitted_threads(process.omitted_threads);
  for (const ThreadSnapshot& thread : process.threads) {
    probe::ThreadStack& stack = *stacks.add_threads();
    stack.set_id(thread.id);
    stack.set_is_running(thread.is_running);
    stack.set_is_blocked(thread.is_blocked);
    stack.set_is_in_futex(thread.is_in_futex);
    stack.set_problem(thread.problem);
  }
  return stacks;
}

// Hashes the state of the frames from the program's innermost call outwards. What lies inside MPI
// changes all the time, even in a deadlock, and some of the libraries that MPI uses are of no kind.
std::optional<uint64_t> FingerprintOf(const StackWalker& walker, const ThreadSnapshot& thread,
                                      const std::vector<WalkedFrame>& frames) {
  constexpr uint64_t kMostHashedBytes = 256 * kKiB;
  const auto is_of_kind = [&walker](v1::CodeKind kind) {
    return [&walker, kind](const WalkedFrame& frame) {
      return walker.process().code.Find(frame.address)->kind == kind;
    };
  };
  const auto outside_mpi =
      std::find_if(frames.rbegin(), frames.rend(), is_of_kind(v1::CODE_KIND_MPI)).base();
  const auto own = std::find_if(outside_mpi, frames.end(), is_of_kind(v1::CODE_KIND_UNSPECIFIED));
  if (own == frames.end() || !own->registers.contains(kStackPointer) ||
      !frames.back().registers.contains(kStackPointer))
    return std::nullopt;
  const uint64_t low = own->registers.at(kStackPointer);
  const uint64_t high = frames.back().registers.at(kStackPointer);
  std::string state = walker.Read(thread, low, std::min(high - low, kMostHashedBytes));
  absl::StrAppend(&state, " ", own->address);
  for (const auto& [number, value] : own->registers) absl::StrAppend(&state, " ", value);
  return std::hash<std::string>()(state);
}

}  // namespace

probe::ProcessStacks InnermostCalls(const ProcessSnapshot& process) {
  probe::ProcessStacks stacks = ThreadsWithoutCalls(process);
  for (int i = 0; i < stacks.threads_size(); ++i) {
    const Registers& registers = process.threads[i].registers;
    if (!registers.contains(kProgramCounter)) continue;
    if (const CodeMap::Mapping* mapping = process.code.Find(registers.at(kProgramCounter))) {
      v1::Frame& frame = *stacks.mutable_threads(i)->add_frames();
      frame.set_module(std::string(ModuleName(mapping->path)));
      frame.set_kind(mapping->kind);
    }
  }
  // Unwinding can hang on the very file system that the process waits for.
  if (!process.threads.empty() && process.threads[0].id == process.pid &&
      !process.threads[0].is_running)
    stacks.set_fingerprint(std::hash<std::string>()(process.threads[0].stack));
  return stacks;
}

probe::ProcessStacks Unwind(const ProcessSnapshot& process) {
  probe::ProcessStacks stacks = ThreadsWithoutCalls(process);
  StackWalker walker(process);
  std::map<uint64_t, int> module_of_start;
  for (int i = 0; i < stacks.threads_size(); ++i) {
    const ThreadSnapshot& thread = process.threads[i];
    if (thread.registers.empty()) continue;
    const WalkedStack walked = WalkWithAnyFramePointer(walker, thread);
    probe::ThreadStack& stack = *stacks.mutable_threads(i);
    stack.set_is_whole(walked.is_whole);
    for (const WalkedFrame& frame : walked.frames) {
      probe::Call& call = *stack.add_calls();
      const std::optional<StackWalker::Placed> placed = walker.ModuleAt(frame.address);
      if (!placed) continue;
      const auto [entry, is_new] =
          module_of_start.try_emplace(placed->start, stacks.modules_size());
      if (is_new) *stacks.add_modules() = placed->module;
      call.set_module(entry->second);
      call.set_offset(frame.address - placed->start);
    }
    if (thread.id != process.pid) continue;
    if (const std::optional<uint64_t> fingerprint = FingerprintOf(walker, thread, walked.frames))
      stacks.set_fingerprint(*fingerprint ^ process.hash_of_messages);
  }
  return stacks;
}

}  // namespace jobtop
