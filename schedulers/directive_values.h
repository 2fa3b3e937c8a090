// Values as all schedulers' directives take them.
#pragma once

#include <cstdint>
#include <string>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// "3G" or "750M", rounded up.
inline std::string DirectiveSize(uint64_t bytes) {
  return bytes % kGiB == 0 ? absl::StrCat(bytes / kGiB, "G")
                           : absl::StrCat((bytes + kMiB - 1) / kMiB, "M");
}

// A request that is rewritten as a whole.
struct NewRequest {
  NewRequest(const v1::Facts& facts, const v1::Change& change) {
    if (change.has_shape()) {
      nodes = change.shape().nodes();
      cpus_per_node = change.shape().tasks_per_node() * change.shape().cpus_per_task();
    } else {
      nodes = std::max(facts.hosts_size(), 1);
      cpus_per_node = std::max((facts.allocation().cpus() + nodes - 1) / nodes, 1U);
    }
    if (change.has_memory_per_node_bytes()) memory_per_node_bytes = change.memory_per_node_bytes();
    if (change.has_memory_per_cpu_bytes())
      memory_per_node_bytes = change.memory_per_cpu_bytes() * cpus_per_node;
  }

  uint32_t nodes = 0;
  uint32_t cpus_per_node = 0;
  std::optional<uint64_t> memory_per_node_bytes;  // Empty if it does not change.
};

inline bool ChangesMemory(const v1::Change& change) {
  return change.has_memory_per_node_bytes() || change.has_memory_per_cpu_bytes();
}

inline bool DropsGpus(const v1::Change& change) {
  return change.has_gpus_per_node() && change.gpus_per_node() == 0;
}
inline constexpr const char* kDropGpus = "# remove the request for GPUs";

// An interactive job has no script, and takes the bare options.
inline void MarkDirectives(const v1::Facts& facts, const char* prefix,
                           std::vector<std::string>& lines) {
  for (std::string& line : lines) line.insert(0, facts.request().interactive() ? "" : prefix);
}

}  // namespace jobtop
