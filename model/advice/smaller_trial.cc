#include "model/advice/smaller_trial.h"

#include <algorithm>

#include "model/advice/queue_limits.h"
#include "model/advice/request_layout.h"
#include "model/advice/rounding.h"

namespace jobtop {
namespace {

// Returns the trial's unit and numbers. `to` equals `from` if nothing can be halved.
SmallerTrial WhatToHalve(const Evidence& evidence, const WaitingCause& cause,
                         const ResourceRequest& held) {
  using Unit = SmallerTrial::Unit;
  const bool is_of_ranks = cause.kind == WaitingCause::Kind::kPoorScaling;
  if (is_of_ranks && held.nodes > 1) {
    return {.unit = Unit::kNodes,
            .from = held.nodes,
            .to = std::max(DivideUp(held.nodes, 2),
                           FewestNodes(evidence.facts, held, evidence.settings.scheduler))};
  }
  const uint32_t from =
      is_of_ranks ? cause.ranks.group->ranks() : evidence.facts.request().cpus_per_task();
  // A job pays for the whole of a whole node, however few of its CPUs it uses.
  const bool may_shrink = !held.whole_nodes && evidence.facts.allocation().cpus() >=
                                                   uint64_t{2} * evidence.facts.limits().min_cpus();
  return {.unit = is_of_ranks ? Unit::kRanks : Unit::kThreads,
          .from = from,
          .to = may_shrink ? DivideUp(from, 2) : from};
}

}  // namespace

std::optional<SmallerTrial> PlanSmallerTrial(const Evidence& evidence, const WaitingCause& cause,
                                             const ResourceRequest& held) {
  constexpr double kLeastSlack = 0.5;
  SmallerTrial trial = WhatToHalve(evidence, cause, held);
  // A JVM's heap would have to grow with its share of the data.
  if (trial.to >= trial.from || cause.slack < kLeastSlack ||
      evidence.Max(&NodeUse::java_heap_bytes) > 0)
    return std::nullopt;
  const double factor = 1.0 * trial.from / trial.to;
  trial.slowdown = (factor - 1) * (1 - cause.slack);

  // The same data has to fit on fewer nodes, or in the memory that comes with fewer CPUs.
  const bool drops_nodes = trial.unit == SmallerTrial::Unit::kNodes;
  if (drops_nodes || MayFollowCpus(evidence.facts.request().memory_form()))
    trial.memory_factor = factor;
  const double amount = evidence.Max(&NodeUse::amount_bytes);
  trial.needs_more_memory = trial.memory_factor > 1 && held.memory_bytes > 0 &&
                            trial.memory_factor * amount > held.memory_bytes;
  const double most = Capped(
      drops_nodes ? MostMemory(evidence.facts, held, trial.to, held.cpus_per_node)
                  : MostMemory(evidence.facts, held, held.nodes, held.cpus_per_node / factor),
      evidence.Max(&NodeUse::node_memory_bytes));
  // A job that needs more is told to keep its total, and so has to be allowed all of that.
  const double needed = trial.needs_more_memory ? std::max(held.memory_bytes, amount) : amount;
  if (needed * (drops_nodes ? factor : 1) > most) return std::nullopt;
  return trial;
}

}  // namespace jobtop
