#include "daemon/stacks/shown_frames.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "collectors/perf/code_map.h"

namespace jobtop {
namespace {

using Frames = std::vector<v1::Frame>;

constexpr size_t kMaxShownFrames = 48;

// Returns the standard's name for a function of MPI's interface. A program's own function can be
// called mpi_setup, so outside MPI's libraries only the profiling interface's names count, which
// is enough to find an MPI that was linked statically.
std::optional<std::string> MpiEntryName(const v1::Frame& frame) {
  const std::string lowered = absl::AsciiStrToLower(frame.function());
  absl::string_view name = lowered;
  const bool is_in_mpi = frame.kind() == v1::CODE_KIND_MPI;
  const bool is_open_mpi_binding = is_in_mpi && absl::EndsWith(name, "_f");
  if (!absl::ConsumePrefix(&name, "pmpi_") && !(is_in_mpi && absl::ConsumePrefix(&name, "mpi_")) &&
      !(is_open_mpi_binding && absl::ConsumePrefix(&name, "ompi_")))
    return std::nullopt;
  while (absl::ConsumeSuffix(&name, "_")) continue;
  for (const absl::string_view binding : {"_f08ts", "_f08", "_f"})
    absl::ConsumeSuffix(&name, binding);
  if (name.empty()) return std::nullopt;
  return absl::StrCat("MPI_", absl::AsciiStrToUpper(name.substr(0, 1)), name.substr(1));
}

void KeepOnlyEntryToMpi(Frames& frames) {
  auto entry = std::find_if(frames.rbegin(), frames.rend(),
                            [](const v1::Frame& frame) { return MpiEntryName(frame).has_value(); });
  if (entry == frames.rend()) return;
  entry->set_function(MpiEntryName(*entry).value_or(""));
  entry->set_kind(v1::CODE_KIND_MPI);
  entry->clear_file();
  entry->clear_line();
  // Language bindings without a name of their own can lie outside the entry.
  const auto caller = std::find_if(entry.base(), frames.end(), [](const v1::Frame& frame) {
    return frame.kind() != v1::CODE_KIND_MPI;
  });
  const auto inner_frames = std::prev(entry.base()) - frames.begin();
  frames.erase(entry.base(), caller);
  frames.erase(frames.begin(), frames.begin() + inner_frames);
}

// The main thread starts in the program's _start, and every thread then runs the C library's code.
void DropStartOfThread(bool is_whole, Frames& frames) {
  if (is_whole && frames.size() > 1) frames.pop_back();
  while (is_whole && frames.size() > 1 && frames.back().kind() == v1::CODE_KIND_SYSTEM)
    frames.pop_back();
}

// Whether `inner` only does the work of `outer`, which called it.
bool IsDetailOf(const v1::Frame& inner, const v1::Frame& outer) {
  if (absl::StartsWith(outer.function(), "std::") && absl::StartsWith(inner.function(), "std::"))
    return true;
  if (outer.kind() == v1::CODE_KIND_UNSPECIFIED)
    return inner.function().empty() && outer.function().empty() && inner.module() == outer.module();
  return inner.kind() == outer.kind() || inner.kind() == v1::CODE_KIND_SYSTEM;
}

Frames WithoutDetails(Frames frames) {
  std::ranges::reverse(frames);
  Frames kept;  // The outermost first.
  for (const v1::Frame& frame : frames) {
    if (kept.empty() || !IsDetailOf(frame, kept.back())) {
      kept.push_back(frame);
    } else if (kept.back().function().empty() && frame.kind() == v1::CODE_KIND_SYSTEM &&
               kept.back().kind() == v1::CODE_KIND_SYSTEM) {
      kept.back() = frame;
    }
  }
  std::ranges::reverse(kept);
  return kept;
}

// The C library has several names for most functions, such as __libc_read and __read for read.
void UsePublicName(v1::Frame& frame) {
  if (frame.kind() != v1::CODE_KIND_SYSTEM) return;
  absl::string_view name = frame.function();
  for (const absl::string_view prefix : {"__GI_", "__libc_", "__", "_IO_", "_"})
    absl::ConsumePrefix(&name, prefix);
  frame.set_function(std::string(name));
}

}  // namespace

Frames ShownFrames(const probe::ThreadStack& thread) {
  Frames frames(thread.frames().begin(), thread.frames().end());
  DropStartOfThread(thread.is_whole(), frames);
  KeepOnlyEntryToMpi(frames);
  frames = WithoutDetails(std::move(frames));
  for (v1::Frame& frame : frames) UsePublicName(frame);
  // pthread_join and sem_wait jump to functions that a stripped glibc does not name.
  if (thread.is_in_futex() && !frames.empty() && frames[0].kind() == v1::CODE_KIND_SYSTEM &&
      frames[0].function().empty())
    frames[0].set_function("futex");
  if (!thread.python_frames().empty()) {
    frames.erase(
        std::ranges::find_if(
            frames, [](const v1::Frame& frame) { return IsPythonInterpreter(frame.module()); }),
        frames.end());
    frames.insert(frames.end(), thread.python_frames().begin(), thread.python_frames().end());
  }
  if (frames.size() > kMaxShownFrames) frames.resize(kMaxShownFrames);
  return frames;
}

}  // namespace jobtop
