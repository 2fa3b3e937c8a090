// Which file holds the code at an address of a process, and what kind of code that is.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/stack.pb.h"

namespace jobtop {

// This much of /proc/PID/maps holds the 65,530 mappings that the kernel allows by default.
inline constexpr size_t kMaxMapsBytes = 16 << 20;

// Returns the last component of a mapping's path, without the kernel's mark on a deleted file.
absl::string_view ModuleName(absl::string_view path);

// Returns the kind of code in the library of this name, such as "libopen-pal.so.40".
v1::CodeKind KindOfModule(absl::string_view name);

// Whether a module of this name, such as "python3.11" or "libpython3.12.so.1.0", is Python itself.
bool IsPythonInterpreter(absl::string_view name);

// The executable mappings of one process.
class CodeMap {
 public:
  struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t offset = 0;  // Where `start` lies in the file.
    uint64_t inode = 0;   // 0 if no file holds the code.
    std::string path;     // Empty for code that the process made itself, as a JIT compiler does.
    v1::CodeKind kind = v1::CODE_KIND_UNSPECIFIED;
  };

  // Parses /proc/PID/maps, and skips any line that it does not understand.
  static CodeMap Parse(absl::string_view maps);

  // Returns the mapping that holds `address`, or null.
  const Mapping* Find(uint64_t address) const;

  const std::vector<Mapping>& mappings() const { return mappings_; }

 private:
  std::vector<Mapping> mappings_;  // In order of address.
};

}  // namespace jobtop
