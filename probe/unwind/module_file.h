// Opens the programs and libraries of a job's process for libdw. Call this only as the job's owner.
#pragma once

#include <elfutils/libdwfl.h>
#include <sys/types.h>

#include <cstddef>
#include <memory>

#include "jobtop/probe/probe.pb.h"

namespace jobtop {

inline constexpr size_t kModuleHeaderBytes = 1024;

struct EndDwfl {
  void operator()(Dwfl* session) const { dwfl_end(session); }
};
using DwflSession = std::unique_ptr<Dwfl, EndDwfl>;

// Does the work of Dwfl_Callbacks::find_elf: returns a descriptor, or -1, and sets the last two
// arguments. A file is used only if it starts with the module's header, so one that has been
// replaced, or that lies outside the process's container, cannot give wrong names.
int OpenModuleFile(pid_t pid, const probe::Module& module, char** file_name, Elf** elf);

// A Dwfl_Callbacks::find_debuginfo that never finds a separate file.
int FindNoDebugFile(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                    GElf_Word, char**);

}  // namespace jobtop
