#include "schedulers/directive_values.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace jobtop {

NewRequest::NewRequest(const v1::Facts& facts, const v1::Change& change) {
  if (change.has_shape()) {
    nodes = change.shape().nodes();
    cpus_per_node = change.shape().tasks_per_node() * change.shape().cpus_per_task();
  } else {
    nodes = NodeCount(facts);
    const uint64_t cpus = facts.request().has_usable_cpus() ? facts.request().usable_cpus()
                                                            : facts.allocation().cpus();
    cpus_per_node = std::max<uint64_t>((cpus + nodes - 1) / nodes, 1);
  }
  if (change.has_memory_per_node_bytes()) memory_per_node_bytes = change.memory_per_node_bytes();
  if (change.has_memory_per_cpu_bytes())
    memory_per_node_bytes = change.memory_per_cpu_bytes() * cpus_per_node;
}

std::vector<std::string> RequestEdits::Lines(const v1::Facts& facts, absl::string_view prefix,
                                             absl::string_view launcher) const {
  const bool has_script = !facts.request().interactive();
  std::vector<std::string> lines;
  if (has_script) {
    for (const std::string& option : options) lines.push_back(absl::StrCat(prefix, option));
  } else if (!options.empty()) {
    lines.push_back(
        absl::StrCat("Next time, run ", launcher, " with ", absl::StrJoin(options, " ")));
  }
  for (const std::string& request : requests) {
    const char* lead = has_script ? "# " : (lines.empty() ? "Next time, " : "");
    lines.push_back(absl::StrCat(lead, lines.empty() ? "" : "and ", request));
  }
  lines.insert(lines.end(), commands.begin(), commands.end());
  return lines;
}

}  // namespace jobtop
