// What the directives of all schedulers share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/request_forms.h"

namespace jobtop {

// The size of a job's whole request after a change, for a directive that has to restate all of it.
struct NewRequest {
  NewRequest(const v1::Facts& facts, const v1::Change& change);

  uint32_t nodes = 0;
  uint32_t cpus_per_node = 0;
  std::optional<uint64_t> memory_per_node_bytes;  // Empty if the memory does not change.
};

inline bool DropsGpus(const v1::Change& change) {
  return change.has_gpus_per_node() && change.gpus_per_node() == 0;
}
inline constexpr const char* kDropGpus = "remove the request for GPUs";

// The edits that one piece of advice makes to a job's request.
struct RequestEdits {
  std::vector<std::string> options;   // Each replaces one of the job's, as "--mem=3G" does.
  std::vector<std::string> requests;  // Other edits, in words: "remove --exclusive".
  std::vector<std::string> commands;  // For the script, such as "export OMP_NUM_THREADS=4".

  // Returns the lines to paste into a script, in which `prefix` marks a directive. An interactive
  // job has no script, so its owner is told to give the options to `launcher`, such as "salloc or
  // srun".
  std::vector<std::string> Lines(const v1::Facts& facts, absl::string_view prefix,
                                 absl::string_view launcher) const;
};

}  // namespace jobtop
