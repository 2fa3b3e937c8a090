#include "probe/unwind/frame_pointer.h"

#include <cstring>

#include "absl/strings/match.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kLargestFrameBytes = kMiB;
constexpr int kMaxGuesses = 64;

template <typename Number>
Number NumberAt(absl::string_view bytes, size_t position) {
  Number number = 0;
  if (position + sizeof number <= bytes.size())
    std::memcpy(&number, bytes.data() + position, sizeof number);
  return number;
}

// Returns where the x86 call that returns to `address` went, if the instruction names its target.
// A call into another module goes through a stub that jumps by a table.
std::optional<uint64_t> TargetOfCall(const ProcessSnapshot& process, uint64_t address) {
  const std::string call = process.Read(address - 5, 5);
  const uint64_t target = address + NumberAt<int32_t>(call, 1);
  if (!absl::StartsWith(call, "\xe8") || process.code.Find(target) == nullptr) return std::nullopt;
  const std::string code = process.Read(target, 16);
  size_t jump = absl::StartsWith(code, "\xf3\x0f\x1e\xfa") ? 4 : 0;  // endbr64
  if (NumberAt<uint8_t>(code, jump) == 0xf2) ++jump;                 // bnd
  if (NumberAt<uint16_t>(code, jump) != 0x25ff) return target;
  const uint64_t entry = target + jump + 6 + NumberAt<int32_t>(code, jump + 2);
  return NumberAt<uint64_t>(process.Read(entry, sizeof(uint64_t)), 0);
}

enum class Fit { kImpossible, kPossible, kCertain };

// Judges whether `return_address` is that of a call to the function that starts at `function`.
// Earlier calls leave their return addresses in the part of a frame that is not in use.
Fit FitOfReturnAddress(const ProcessSnapshot& process, uint64_t return_address,
                       std::optional<uint64_t> function) {
  if (process.code.Find(return_address) == nullptr) return Fit::kImpossible;
  const std::optional<uint64_t> target = TargetOfCall(process, return_address);
  if (!target || !function) return Fit::kPossible;
  return target == function ? Fit::kCertain : Fit::kImpossible;
}

}  // namespace

WalkedStack WalkWithAnyFramePointer(StackWalker& walker, const ThreadSnapshot& thread) {
  WalkedStack best = walker.Walk(thread, thread.registers);
  if (best.is_whole || best.frames.empty()) return best;
  const WalkedFrame last = best.frames.back();
  const auto top = last.registers.find(kStackPointer);
  if (top == last.registers.end() || last.registers.contains(kFramePointer)) return best;

  // A frame pointer points at the caller's, which is followed by the return address.
  const std::string stack = walker.Read(thread, top->second, kLargestFrameBytes);
  const std::optional<uint64_t> function = walker.FunctionStart(last.address);
  Registers registers = thread.registers;
  int guesses = 0;
  for (size_t at = 0; at < stack.size() && guesses < kMaxGuesses; at += sizeof(uint64_t)) {
    const auto return_address = NumberAt<uint64_t>(stack, at + sizeof(uint64_t));
    const Fit fit = FitOfReturnAddress(walker.process(), return_address, function);
    if (fit == Fit::kImpossible || (fit == Fit::kPossible && best.is_whole)) continue;
    ++guesses;
    registers[kFramePointer] = top->second + at;
    WalkedStack guess = walker.Walk(thread, registers);
    if (!guess.is_whole) continue;
    if (fit == Fit::kCertain) return guess;
    best = std::move(guess);
  }
  return best;
}

}  // namespace jobtop
