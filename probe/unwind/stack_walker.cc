#include "probe/unwind/stack_walker.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "absl/strings/match.h"

namespace jobtop {
namespace {

constexpr absl::string_view kVdso = "[vdso]";

// libdw learns the processor's kind from an ELF file, which must stay open.
Elf* OwnProgram() {
  static Elf* const program =
      elf_begin(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), ELF_C_READ_MMAP, nullptr);
  return program;
}

void ReportModules(Dwfl* session, const ProcessSnapshot& process) {
  std::string maps = process.maps;
  if (FILE* stream = fmemopen(maps.data(), maps.size(), "r")) {
    dwfl_linux_proc_maps_report(session, stream);
    static_cast<void>(std::fclose(stream));
  }
  for (const CodeMap::Mapping& mapping : process.code.mappings()) {
    if (mapping.path == kVdso)
      dwfl_report_module(session, mapping.path.c_str(), mapping.start, mapping.end);
  }
  dwfl_report_end(session, nullptr, nullptr);
}

struct WalkInProgress {
  const CodeMap& code;
  WalkedStack stack;
};

int AddWalkedFrame(Dwfl_Frame* state, void* argument) {
  auto& walk = *static_cast<WalkInProgress*>(argument);
  Dwarf_Addr counter = 0;
  bool was_interrupted = false;
  if (!dwfl_frame_pc(state, &counter, &was_interrupted)) return DWARF_CB_ABORT;
  WalkedFrame frame{.address = was_interrupted ? counter : counter - 1};
  // Without call frame information libdw follows the frame pointer, which can hold anything.
  if (walk.code.Find(frame.address) == nullptr) return DWARF_CB_ABORT;
  const auto keep = [&](int number) {
    if (Dwarf_Word value = 0; dwfl_frame_reg(state, number, &value) == 0)
      frame.registers[number] = value;
  };
  keep(kStackPointer);
  for (const int number : kCalleeSavedRegisters) keep(number);
  walk.stack.frames.push_back(std::move(frame));
  return walk.stack.frames.size() < StackWalker::kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

}  // namespace

StackWalker::StackWalker(const ProcessSnapshot& process) : process_(process) {
  static constexpr Dwfl_Callbacks kFiles{.find_elf = FindElf, .find_debuginfo = FindNoDebugFile};
  static constexpr Dwfl_Thread_Callbacks kThreads{
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread =
          [](Dwfl*, pid_t, void* walker, void** thread) {
            *thread = walker;
            return true;
          },
      .memory_read = ReadWord,
      .set_initial_registers = SetRegisters};
  session_.reset(dwfl_begin(&kFiles));
  ReportModules(session_.get(), process);
  const auto adopt = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* walker) -> int {
    *data = walker;
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session_.get(), adopt, this, 0);
  dwfl_attach_state(session_.get(), OwnProgram(), process.pid, &kThreads, this);
}

int StackWalker::FindElf(Dwfl_Module* /*module*/, void** data, const char* name, Dwarf_Addr base,
                         char** file_name, Elf** elf) {
  auto& walker = *static_cast<StackWalker*>(*data);
  const std::optional<Placed> placed = walker.ModuleAt(base);
  if (!placed) return -1;
  if (name != kVdso) return OpenModuleFile(walker.process_.pid, placed->module, file_name, elf);
  walker.vdso_ = walker.process_.Read(base, placed->module.length());
  *elf = elf_memory(walker.vdso_.data(), walker.vdso_.size());
  return -1;
}

bool StackWalker::ReadWord(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* walker) {
  const auto& self = *static_cast<StackWalker*>(walker);
  const std::string bytes = self.Read(*self.thread_, address, sizeof *word);
  std::memcpy(word, bytes.data(), bytes.size());
  return bytes.size() == sizeof *word;
}

bool StackWalker::SetRegisters(Dwfl_Thread* thread, void* walker) {
  for (const auto& [number, value] : static_cast<StackWalker*>(walker)->registers_) {
    if (number == kProgramCounter) {
      dwfl_thread_state_register_pc(thread, value);
#ifdef __x86_64__
      // The call frame information of a PLT entry reads the counter as a register.
      constexpr int kRipRegister = 16;
      dwfl_thread_state_registers(thread, kRipRegister, 1, &value);
#endif
    } else if (!dwfl_thread_state_registers(thread, number, 1, &value)) {
      return false;
    }
  }
  return true;
}

WalkedStack StackWalker::Walk(const ThreadSnapshot& thread, const Registers& registers) {
  thread_ = &thread;
  registers_ = registers;
  WalkInProgress walk{.code = process_.code};
  dwfl_getthread_frames(session_.get(), thread.id, AddWalkedFrame, &walk);
  walk.stack.is_whole =
      !walk.stack.frames.empty() && IsStartOfThread(walk.stack.frames.back().address);
  return std::move(walk.stack);
}

// The code that starts a thread declares its return address undefined.
bool StackWalker::IsStartOfThread(uint64_t address) const {
  Dwarf_Addr bias = 0;
  Dwarf_CFI* information = dwfl_module_eh_cfi(dwfl_addrmodule(session_.get(), address), &bias);
  Dwarf_Frame* frame = nullptr;
  if (information == nullptr || dwarf_cfi_addrframe(information, address - bias, &frame) != 0)
    return false;
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  const int return_address = dwarf_frame_info(frame, nullptr, nullptr, nullptr);
  const bool is_undefined =
      dwarf_frame_register(frame, return_address, room.data(), &operations, &count) == 0 &&
      count == 0 && operations != nullptr;
  std::free(frame);
  return is_undefined;
}

std::string StackWalker::Read(const ThreadSnapshot& thread, uint64_t address, size_t length) const {
  std::string bytes;
  const auto top = thread.registers.find(kStackPointer);
  if (top != thread.registers.end() && address - top->second < thread.stack.size())
    bytes = thread.stack.substr(address - top->second, length);
  if (bytes.size() < length) bytes += process_.Read(address + bytes.size(), length - bytes.size());
  return bytes;
}

std::optional<StackWalker::Placed> StackWalker::ModuleAt(uint64_t address) const {
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  const char* path = dwfl_module_info(dwfl_addrmodule(session_.get(), address), nullptr, &start,
                                      &end, nullptr, nullptr, nullptr, nullptr);
  if (path == nullptr || address < start || address >= end) return std::nullopt;
  Placed placed{.start = start};
  placed.module.set_path(path);
  placed.module.set_header(process_.Read(start, kModuleHeaderBytes));
  placed.module.set_length(end - start);
  return placed;
}

// Even a stripped module lists its functions, in .eh_frame_hdr, which libdw does not show. After 12
// bytes it has pairs of a function's start and its entry, relative to the section and in order.
std::optional<uint64_t> StackWalker::FunctionStart(uint64_t address) const {
  constexpr absl::string_view kUsualEncodings = "\x01\x1b\x03\x3b";
  constexpr size_t kTableOffset = 12;
  using Pair = std::array<int32_t, 2>;
  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(dwfl_addrmodule(session_.get(), address), &bias);
  GElf_Phdr segment{};
  for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; ++i) {
    if (gelf_getphdr(elf, i, &segment) == nullptr) return std::nullopt;
  }
  const Elf_Data* data = elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_WORD);
  if (data == nullptr || data->d_size < kTableOffset) return std::nullopt;
  const absl::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
  if (!absl::StartsWith(bytes, kUsualEncodings)) return std::nullopt;
  const std::span pairs(reinterpret_cast<const Pair*>(bytes.data() + kTableOffset),
                        (bytes.size() - kTableOffset) / sizeof(Pair));
  const auto start_of = [&](const Pair& pair) { return bias + segment.p_vaddr + pair[0]; };
  const auto after = std::ranges::upper_bound(pairs, address, {}, start_of);
  return after == pairs.begin() ? std::nullopt : std::optional(start_of(*std::prev(after)));
}

}  // namespace jobtop
