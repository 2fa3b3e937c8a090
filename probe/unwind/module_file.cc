#include "probe/unwind/module_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/posix.h"

namespace jobtop {
namespace {

// A process can map a device, and opening one can have effects.
UniqueFd OpenIfItStartsWith(const std::string& path, const std::string& header) {
  struct stat attributes {};
  if (stat(path.c_str(), &attributes) != 0 || !S_ISREG(attributes.st_mode)) return {};
  UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::string start(header.size(), '\0');
  if (pread(file.get(), start.data(), start.size(), 0) <= 0 || start != header) return {};
  return file;
}

}  // namespace

int OpenModuleFile(pid_t pid, const probe::Module& module, char** file_name, Elf** elf) {
  const std::string path(absl::StripSuffix(module.path(), " (deleted)"));
  // Only "exe" still leads to a program that was rebuilt while it ran. The bare path serves where
  // the process's root is closed to the worker, as it is in root's jobs.
  for (const std::string& candidate :
       {absl::StrCat("/proc/", pid, "/root", path), absl::StrCat("/proc/", pid, "/exe"), path}) {
    UniqueFd file = OpenIfItStartsWith(candidate, module.header());
    if (!file.valid()) continue;
    *elf = elf_begin(file.get(), ELF_C_READ_MMAP, nullptr);
    *file_name = strdup(candidate.c_str());
    return file.Release();
  }
  return -1;
}

int FindNoDebugFile(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                    Dwarf_Addr /*base*/, const char* /*file*/, const char* /*link*/,
                    GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

}  // namespace jobtop
