#include "model/advice/request_change.h"

#include <algorithm>
#include <cmath>

#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/queue_limits.h"
#include "model/advice/request_layout.h"
#include "model/advice/rounding.h"
#include "model/request_forms.h"

namespace jobtop {

uint32_t GpusPerNode(const Evidence& evidence, const RequestPlan& plan) {
  return plan.suggested.whole_nodes ? HeldGpusPerNode(evidence.facts)
                                    : AskedGpusPerNode(evidence.facts, evidence.settings.scheduler);
}

void AddShape(const Evidence& evidence, const RequestPlan& plan, v1::Change& change) {
  const ResourceRequest& suggested = plan.suggested;
  const ResourceRequest& held = plan.held;
  v1::Shape& shape = *change.mutable_shape();
  shape.set_nodes(suggested.nodes);
  shape.set_share_nodes(held.whole_nodes && !suggested.whole_nodes);
  // The tasks of idle nodes are dropped, but those of merged nodes move to the nodes that remain.
  const uint32_t tasks =
      DivideUp(TasksPerNode(evidence) * (held.nodes - plan.idle_nodes), suggested.nodes);
  const v1::JobRequest& request = evidence.facts.request();
  const bool keeps_cpus = suggested.cpus_per_node == held.cpus_per_node;
  const uint32_t cpus_per_task = std::max(request.cpus_per_task(), 1U);
  const uint32_t least_of_task = CpusOfTask(evidence);
  // Where the nodes had unequal shares, the one that is kept may have had the most tasks.
  const bool is_uneven =
      evidence.Sum(&NodeUse::usable_cpus) < 1.0 * held.nodes * held.cpus_per_node;
  const auto fitting = WholeNumber<uint32_t>(
      std::floor(suggested.cpus_per_node / RoundUp(cpus_per_task, least_of_task)));
  const bool fills_node = keeps_cpus && !suggested.whole_nodes && !request.has_cpus_per_gpu() &&
                          !FindOption(request, "gpus-per-task") &&
                          (is_uneven || !request.has_tasks());
  shape.set_tasks_per_node(std::clamp(fills_node ? fitting : tasks, 1U,
                                      std::max(suggested.cpus_per_node / least_of_task, 1U)));
  uint32_t each = suggested.cpus_per_node / shape.tasks_per_node();
  if (request.has_cpus_per_gpu()) {
    each = DivideUp(suggested.cpus_per_node, shape.tasks_per_node());
  } else if (suggested.whole_nodes ||
             (keeps_cpus && each <= cpus_per_task + 1 && ThreadsPerCore(evidence) > 1)) {
    // The scheduler adds the rest of the node, or of the last core, as it did before.
    each = std::min(each, cpus_per_task);
  }
  shape.set_cpus_per_task(each);

  const double kept_bytes =
      held.memory_bytes * (MayFollowCpus(request.memory_form())
                               ? 1.0 * suggested.cpus_per_node / held.cpus_per_node
                               : 1);
  if (held.memory_bytes > 0 && (kept_bytes < plan.least_memory_bytes || shape.share_nodes() ||
                                kept_bytes > MostMemoryFor(evidence, plan))) {
    AddMemory(evidence, plan, change);
  }
  if (kept_bytes < held.memory_bytes && suggested.java_heap_bytes > 0)
    change.set_java_heap_bytes(WholeNumber(suggested.java_heap_bytes));
}

void AddMemory(const Evidence& evidence, const RequestPlan& plan, v1::Change& change) {
  const v1::Facts& facts = evidence.facts;
  const double most = MostMemoryFor(evidence, plan);
  const double bytes = std::min(plan.suggested.memory_bytes, most);
  if (bytes < plan.held.memory_bytes && plan.suggested.java_heap_bytes > 0)
    change.set_java_heap_bytes(WholeNumber(plan.suggested.java_heap_bytes));
  const bool is_per_cpu = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU;
  const bool is_per_gpu =
      facts.request().memory_form() == v1::MEMORY_FORM_PER_GPU && GpusPerNode(evidence, plan) > 0;
  if (!is_per_cpu && !is_per_gpu) return change.set_memory_per_node_bytes(WholeNumber(bytes));
  const double count = is_per_cpu ? plan.suggested.cpus_per_node : GpusPerNode(evidence, plan);
  double each = bytes / count;
  // The amount has to be enough with or without the new shape, also on the node with the fewest
  // CPUs or GPUs.
  const double held_each_gpu =
      static_cast<double>(facts.allocation().memory_bytes()) / std::max(facts.gpu_count(), 1U);
  for (const NodeUse& use : evidence.nodes) {
    const double held_count = is_per_cpu ? use.usable_cpus : use.memory_bytes / held_each_gpu;
    if (held_count > 0 && bytes <= plan.held.memory_bytes)
      each = std::max(each, Capped(use.amount_bytes, use.memory_bytes) / held_count);
  }
  // The scheduler checks a minimum before it rounds the CPUs up to whole cores.
  const double asked =
      std::min(count, is_per_cpu ? AskedCpusPerNode(facts, plan.held, evidence.settings.scheduler)
                                 : 1.0 * facts.gpu_count() / plan.held.nodes);
  each = std::max(each, LeastMemory(facts, plan.held, plan.suggested.nodes) / asked);
  const auto rounded = WholeNumber(std::min(RoundUp(each, each > 2 * kGiB ? kGiB / 4 : 10 * kMiB),
                                            std::floor(most / count / kMiB) * kMiB));
  if (is_per_cpu) {
    change.set_memory_per_cpu_bytes(rounded);
  } else {
    change.set_memory_per_gpu_bytes(rounded);
  }
}

}  // namespace jobtop
