#include "schedulers/lsf/lsf_directives.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/whole_number.h"
#include "model/task_ranges.h"
#include "schedulers/directive_values.h"

namespace jobtop {

std::vector<std::string> LsfDirectives(const v1::Facts& facts, const v1::Change& change,
                                       const v1::Change& all) {
  const NewRequest request(facts, all);
  RequestEdits edits;
  std::vector<std::string>& options = edits.options;
  if (change.has_shape()) {
    options.push_back(absl::StrCat("-n ", request.nodes * request.cpus_per_node));
    options.push_back(request.nodes == 1
                          ? "-R \"span[hosts=1]\""
                          : absl::StrCat("-R \"span[ptile=", request.cpus_per_node, "]\""));
  }
  if (ChangesMemory(change)) {
    const uint64_t bytes =
        all.has_memory_per_cpu_bytes() ? all.memory_per_cpu_bytes() : all.memory_per_node_bytes();
    options.push_back(absl::StrCat("-R \"rusage[mem=", DirectiveSize(bytes), "B",
                                   facts.request().memory_resource(),
                                   EscapeForTerminal(facts.request().layout()), "]\""));
    if (facts.state() == v1::JOB_STATE_OUT_OF_MEMORY)
      options.push_back(absl::StrCat("-M ", DirectiveSize(bytes), "B"));
  }
  if (change.has_time_limit_seconds()) {
    const int64_t minutes = WholeNumber(std::ceil(change.time_limit_seconds() / 60));
    options.push_back(absl::StrFormat("-W %d:%02d", minutes / 60, minutes % 60));
  }
  // Older scripts ask for GPUs in the rusage that has just been rewritten, so the GPUs are
  // restated.
  const uint32_t gpus = all.has_gpus_per_node()
                            ? all.gpus_per_node()
                            : facts.gpu_count() / std::max(facts.hosts_size(), 1);
  if (gpus > 0 && (change.has_gpus_per_node() || ChangesMemory(change)))
    options.push_back(absl::StrCat("-gpu \"num=", gpus, "\""));
  if (DropsGpus(change)) edits.requests.emplace_back(kDropGpus);
  if (change.match_threads())
    edits.commands.emplace_back("export OMP_NUM_THREADS=$LSB_DJOB_NUMPROC");
  return edits.Lines(facts, "#BSUB ", "bsub");
}

std::vector<std::string> LsfArrayDirectives(const v1::Facts& facts,
                                            const std::vector<uint32_t>& tasks) {
  // The tasks are part of the job's name, which is kept only if it needs no quoting.
  std::string name = facts.name().substr(0, facts.name().find('['));
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._-", c);
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain)) name = "rerun";
  return {absl::StrCat("#BSUB -J \"", name, "[", TaskList(tasks), "]\"")};
}

}  // namespace jobtop
