#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jobtop/probe/probe.pb.h"
#include "probe/snapshot/process_snapshot.h"
#include "probe/unwind/module_file.h"

namespace jobtop {

struct WalkedFrame {
  uint64_t address = 0;  // Within the instruction that is running, or that made the call.
  Registers registers;
};

struct WalkedStack {
  std::vector<WalkedFrame> frames;  // The innermost comes first.
  bool is_whole = false;            // The last frame is the start of the thread.
};

// Follows the stacks of one process with libdw, by the call frame information in its modules. It
// opens the modules as it needs them, so use it only as the process's owner.
class StackWalker {
 public:
  static constexpr size_t kMaxFrames = 256;

  // `process` must outlive the walker.
  explicit StackWalker(const ProcessSnapshot& process);
  StackWalker(const StackWalker&) = delete;
  StackWalker& operator=(const StackWalker&) = delete;

  // Walks the stack of `thread` as if it had these registers.
  WalkedStack Walk(const ThreadSnapshot& thread, const Registers& registers);

  // Returns memory as `thread` saw it, as far as the snapshot tells.
  std::string Read(const ThreadSnapshot& thread, uint64_t address, size_t length) const;

  struct Placed {
    probe::Module module;
    uint64_t start = 0;
  };
  // Returns the module that holds `address`, without opening it.
  std::optional<Placed> ModuleAt(uint64_t address) const;

  // Returns where the function that holds `address` starts, if its module says.
  std::optional<uint64_t> FunctionStart(uint64_t address) const;

  const ProcessSnapshot& process() const { return process_; }

 private:
  static int FindElf(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                     char** file_name, Elf** elf);
  static bool ReadWord(Dwfl* session, Dwarf_Addr address, Dwarf_Word* word, void* walker);
  static bool SetRegisters(Dwfl_Thread* thread, void* walker);
  bool IsStartOfThread(uint64_t address) const;

  const ProcessSnapshot& process_;
  std::string vdso_;
  DwflSession session_;
  // These two are set during Walk.
  const ThreadSnapshot* thread_ = nullptr;
  Registers registers_;
};

}  // namespace jobtop
