#include "model/advice/queue_limits.h"

#include <algorithm>
#include <cmath>

#include "common/units.h"
#include "common/whole_number.h"
#include "model/request_forms.h"

namespace jobtop {
namespace {

double OrInfinite(double limit) { return limit > 0 ? limit : INFINITY; }

}  // namespace

double MostMemory(const v1::Facts& facts, const ResourceRequest& held, uint32_t nodes,
                  double cpus) {
  const v1::QueueLimits& limits = facts.limits();
  const double of_job =
      std::floor(static_cast<double>(limits.max_memory_bytes()) / nodes / kMiB) * kMiB;
  const double of_node = std::min(
      OrInfinite(static_cast<double>(limits.max_memory_per_node_bytes())), OrInfinite(of_job));
  // Accounting may not say whether a job on whole nodes used one thread of each core, or both.
  const v1::JobRequest& request = facts.request();
  const uint64_t asked = AccountedCpuRequest(facts).value_or(0);
  const bool may_use_half =
      asked > 0 && 2 * asked <= facts.allocation().cpus() && !request.has_usable_cpus();
  const double of_cpu = std::max(
      OrInfinite(static_cast<double>(limits.max_memory_per_cpu_bytes())) / (may_use_half ? 2 : 1),
      held.memory_bytes / held.cpus_per_node);
  return std::min(std::max(of_node, held.memory_bytes), of_cpu * cpus);
}

double MostMemoryFor(const Evidence& evidence, const RequestPlan& plan) {
  return MostMemory(evidence.facts, plan.held, plan.suggested.nodes + plan.idle_nodes,
                    plan.suggested.cpus_per_node);
}

double LeastMemory(const v1::Facts& facts, const ResourceRequest& held, uint32_t nodes) {
  return std::min(static_cast<double>(facts.limits().min_memory_bytes()),
                  held.memory_bytes * held.nodes) /
         nodes;
}

double MostSeconds(const v1::Facts& facts, const ResourceRequest& held) {
  const v1::QueueLimits& limits = facts.limits();
  const double of_cpus =
      std::floor(limits.max_cpu_seconds() /
                 std::max(facts.allocation().cpus(), AccountedCpuRequest(facts).value_or(1)) / 60) *
      60;
  return std::max(std::min(OrInfinite(limits.max_seconds()), OrInfinite(of_cpus)), held.seconds);
}

uint32_t FewestNodes(const v1::Facts& facts, const ResourceRequest& held,
                     const SchedulerTraits& scheduler) {
  const v1::QueueLimits& limits = facts.limits();
  const auto nodes_for = [](double least, double each) { return each > 0 ? least / each : 0; };
  const double asked_share = facts.request().memory_form() == v1::MEMORY_FORM_PER_NODE
                                 ? 1
                                 : AskedCpusPerNode(facts, held, scheduler) / held.cpus_per_node;
  const double nodes = std::max(
      {1.0, 1.0 * limits.min_nodes(),
       nodes_for(limits.min_cpus(), AskedCpusPerNode(facts, held, scheduler)),
       nodes_for(limits.min_gpus(), AskedGpusPerNode(facts, scheduler)),
       nodes_for(static_cast<double>(limits.min_memory_bytes()), held.memory_bytes * asked_share)});
  return std::min(WholeNumber<uint32_t>(std::ceil(nodes)), held.nodes);
}

double AskedCpusPerNode(const v1::Facts& facts, const ResourceRequest& held,
                        const SchedulerTraits& scheduler) {
  const v1::JobRequest& request = facts.request();
  const double asked =
      std::max(1.0 * request.tasks() * std::max(request.cpus_per_task(), 1U) / held.nodes,
               1.0 * request.cpus_per_gpu() * AskedGpusPerNode(facts, scheduler));
  return request.has_tasks() && asked > 0 ? std::min<double>(asked, held.cpus_per_node)
                                          : held.cpus_per_node;
}

}  // namespace jobtop
