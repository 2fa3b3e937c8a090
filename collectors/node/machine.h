#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectors/directory.h"

namespace jobtop {

// The facts about a node that do not change while it is up. Whatever cannot be read stays empty.
struct Machine {
  std::string boot_id;
  std::optional<uint64_t> memory_bytes;
  std::vector<uint32_t> online_cpus;
  std::map<uint32_t, uint32_t> core_of_cpu;  // A core is named by its first CPU.

  static Machine Read(const Directory& proc, const Directory& sys);

  // Counts the physical cores that `cpus` belong to. Returns nothing if the core of one is not
  // known.
  std::optional<uint32_t> CountCores(const std::vector<uint32_t>& cpus) const;
};

}  // namespace jobtop
