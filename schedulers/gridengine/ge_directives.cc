#include "schedulers/gridengine/ge_directives.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "schedulers/directive_values.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

// Returns the option that gives all of the job's resources for memory the same amount.
std::string GeMemoryOption(const v1::Facts& facts, const NewRequest& request) {
  const std::string& resources = facts.request().memory_resource();
  const bool is_per_job = facts.request().memory_form() == v1::MEMORY_FORM_PER_NODE;
  const uint64_t held = facts.allocation().memory_bytes() / std::max(facts.allocation().cpus(), 1U);
  const std::string size =
      DirectiveSize(request.memory_per_node_bytes
                        ? *request.memory_per_node_bytes / (is_per_job ? 1 : request.cpus_per_node)
                        : held);
  return absl::StrCat(
      "-l ",
      resources.empty() ? "mem_free" : absl::StrReplaceAll(resources, {{",", "=" + size + ","}}),
      "=", size);
}

}  // namespace

std::vector<std::string> GeDirectives(const v1::Facts& facts, const v1::Change& change,
                                      const v1::Change& all) {
  const NewRequest request(facts, all);
  RequestEdits edits;
  if (change.has_shape() && !facts.request().layout().empty())
    edits.options.push_back(absl::StrCat("-pe ", EscapeForTerminal(facts.request().layout()), " ",
                                         request.nodes * request.cpus_per_node));
  // A job with several limits for each slot gets all of them restated, so that none falls with the
  // number of slots.
  const bool has_several_limits = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU &&
                                  absl::StrContains(facts.request().memory_resource(), ',');
  if (ChangesMemory(change) || (change.has_shape() && has_several_limits))
    edits.options.push_back(GeMemoryOption(facts, request));
  if (change.has_time_limit_seconds())
    edits.options.push_back("-l h_rt=" + FormatHours(change.time_limit_seconds()));
  if (change.gpus_per_node() > 0 && facts.has_gpu_count())
    edits.options.push_back(
        absl::StrCat("-l ", EscapeForTerminal(facts.gpu_type()), "=", change.gpus_per_node()));
  if (DropsGpus(change)) edits.requests.emplace_back(kDropGpus);
  if (change.shape().share_nodes()) edits.requests.emplace_back("remove -l exclusive");
  if (change.match_threads()) edits.commands.emplace_back("export OMP_NUM_THREADS=$NSLOTS");
  return edits.Lines(facts, "#$ ", "qrsh or qlogin");
}

}  // namespace jobtop
