#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectors/directory.h"

namespace jobtop {

// What does not change while the node is up. Whatever cannot be read stays empty.
struct Machine {
  std::string boot_id;
  std::optional<uint64_t> memory_bytes;
  std::vector<uint32_t> online_cpus;
  std::map<uint32_t, uint32_t> core_of_cpu;  // A core is named by its first CPU.

  static Machine Read(const Directory& proc, const Directory& sys);

  // The physical cores that `cpus` belong to. Empty if one of them is not known.
  std::optional<uint32_t> CountCores(const std::vector<uint32_t>& cpus) const;
};

}  // namespace jobtop
