#include "collectors/node/machine.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "collectors/kernel_text.h"
#include "common/units.h"

namespace jobtop {

Machine Machine::Read(const Directory& proc, const Directory& sys) {
  const auto read = [](const Directory& directory, const std::string& name) {
    return directory.Read(name, 64 * kKiB).value_or("");
  };
  Machine machine;
  machine.boot_id = read(proc, "sys/kernel/random/boot_id");
  absl::StripAsciiWhitespace(&machine.boot_id);
  if (const std::optional<uint64_t> kib = NumberAfterKey(read(proc, "meminfo"), "MemTotal:")) {
    machine.memory_bytes = *kib * kKiB;
  }
  machine.online_cpus = ParseCpuList(read(sys, "devices/system/cpu/online"));
  for (const uint32_t cpu : machine.online_cpus) {
    const std::vector<uint32_t> siblings = ParseCpuList(
        read(sys, absl::StrCat("devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list")));
    if (!siblings.empty()) machine.core_of_cpu[cpu] = siblings.front();
  }
  return machine;
}

std::optional<uint32_t> Machine::CountCores(const std::vector<uint32_t>& cpus) const {
  std::set<uint32_t> cores;
  for (const uint32_t cpu : cpus) {
    const auto core = core_of_cpu.find(cpu);
    if (core == core_of_cpu.end()) return std::nullopt;
    cores.insert(core->second);
  }
  if (cores.empty()) return std::nullopt;
  return cores.size();
}

}  // namespace jobtop
