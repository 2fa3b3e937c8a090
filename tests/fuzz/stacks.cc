// What a job gives the stack reader and the profile: its memory, its files and its symbols.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "collectors/directory.h"
#include "daemon/sampling/profile/cpu_use.h"
#include "daemon/stacks/shown_frames.h"
#include "probe/unwind/function_names.h"
#include "probe/unwind/module_file.h"
#include "probe/unwind/place_names.h"
#include "probe/unwind/python_frames.h"
#include "probe/unwind/unwinder.h"
#include "tests/fuzz/targets.h"

namespace jobtop {
namespace {

// Random words would hardly ever be addresses of code, so each odd word is turned into one.
std::vector<uint64_t> StackWords(absl::string_view input, const CodeMap& code) {
  std::vector<uint64_t> words(input.size() / sizeof(uint64_t));
  for (size_t i = 0; i < words.size(); ++i) {
    std::memcpy(&words[i], &input[i * sizeof(uint64_t)], sizeof(uint64_t));
    if (words[i] % 2 == 0) continue;
    const CodeMap::Mapping& mapping = code.mappings()[(words[i] >> 1U) % code.mappings().size()];
    words[i] = mapping.start + (words[i] >> 16U) % (mapping.end - mapping.start);
  }
  return words;
}

// The snapshot has this process's libraries, and one thread whose stack is made of the input.
ProcessSnapshot SnapshotWith(const std::string& maps, absl::string_view input) {
  ProcessSnapshot process{.pid = getpid(),
                          .maps = maps,
                          .code = CodeMap::Parse(maps),
                          .memory = UniqueFd(open("/proc/self/mem", O_RDONLY | O_CLOEXEC))};
  const std::vector<uint64_t> words = StackWords(input, process.code);
  if (words.size() < 3) return process;
  constexpr uint64_t kStackStart = 4096;
  ThreadSnapshot& thread = process.threads.emplace_back(ThreadSnapshot{.id = process.pid});
  thread.registers = {{kProgramCounter, words[0]}, {kStackPointer, kStackStart}};
  if (words[1] % 2 == 0) thread.registers[kFramePointer] = words[1];
  thread.stack.assign(reinterpret_cast<const char*>(&words[2]),
                      (words.size() - 2) * sizeof words[0]);
  return process;
}

void NameAndShow(const probe::Module& module, const std::set<uint64_t>& offsets) {
  NamePlaces(getpid(), module, offsets, [](const probe::Names& names) {
    probe::ThreadStack thread;
    for (const auto& [offset, place] : names.place_of_offset())
      thread.mutable_frames()->MergeFrom(place.frames());
    for (const v1::Frame& frame : ShownFrames(thread))
      Demand(frame.function().size() <= kMaxNameBytes && frame.file().size() <= kMaxNameBytes);
  });
}

}  // namespace

void FuzzStacks(absl::string_view input) {
  static const std::string kMaps = *Directory::Open("/proc/self")->Read("maps", kMaxMapsBytes);
  const ProcessSnapshot process = SnapshotWith(kMaps, input);
  InnermostCalls(process);
  probe::ProcessStacks stacks = Unwind(process);
  for (const probe::ThreadStack& thread : stacks.threads()) {
    for (const probe::Call& call : thread.calls())
      Demand(!call.has_module() || call.offset() < stacks.modules(call.module()).length());
  }
  ApplyPySpyDump(input, stacks);
  for (const probe::ThreadStack& thread : stacks.threads()) ShownFrames(thread);

  // The daemon treats what the probe's workers send as their job's own words.
  if (stacks.ParseFromArray(input.data(), static_cast<int>(input.size()))) {
    for (const probe::ThreadStack& thread : stacks.threads()) ShownFrames(thread);
  }
  ReadableFunctionName(input);
  ParseCredentials(input);
  if (const std::optional<ClockSample> sample = ParseClockSample(input.size(), input)) {
    CodeKinds(CodeMap::Parse(input)).Classify(*sample);
    CodeKinds(process.code).Classify(*sample);
  }
}

void FuzzModuleFiles(absl::string_view input) {
  constexpr uint64_t kBytesBetweenPlaces = 13;
  probe::Module module;
  module.set_path(AsFile(input));
  module.set_header(std::string(input.substr(0, kModuleHeaderBytes)));
  module.set_length(input.size());
  std::set<uint64_t> offsets;
  for (uint64_t offset = 0; offset < input.size(); offset += kBytesBetweenPlaces)
    offsets.insert(offset);
  NameAndShow(module, offsets);
}

}  // namespace jobtop
