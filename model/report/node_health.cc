#include "model/report/node_health.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "model/cpu_profile.h"
#include "model/gpu_use.h"
#include "model/live_rules.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr double kStartingSeconds = 5;

void Measure(const v1::Run& run, NodeHealth& health) {
  const v1::RunNode& node = *health.node;
  const v1::Activity& now = node.activity();
  const v1::Resources& held = node.allocation();
  if (node.status() == v1::NODE_STATUS_MISSING) return;
  // Between steps, a job may not be on the node at all.
  if (now.has_cpu_percent() || !node.has_activity()) health.busy_cpus = now.cpu_percent() / 100;
  if (health.busy_cpus && held.cpus() > 0) health.cpu_share = *health.busy_cpus / held.cpus();
  if (health.cpu_share) health.waiting_share = WaitingCpus(now) / held.cpus();
  if (now.has_memory_used_bytes() && held.memory_bytes() > 0) {
    health.memory_share =
        static_cast<double>(now.memory_used_bytes()) / static_cast<double>(held.memory_bytes());
  }
  const bool uses_gpu =
      HasUnknownGpu(run, node) || std::ranges::any_of(node.equipment().gpus(), IsBusyNow);
  health.is_idle = !uses_gpu && run.facts().state() == v1::JOB_STATE_RUNNING &&
                   run.wall_seconds() >= kStartingSeconds &&
                   health.census->running() + health.census->blocked() == 0 &&
                   IsIdleUse(health.busy_cpus.value_or(1) + AllUntrackedCpus(node.untracked()),
                             now.read_bytes_per_second() + now.write_bytes_per_second());
  health.is_overloaded =
      held.cpus() > 0 && (health.census->busy_threads() > kOverloadedShare * held.cpus() ||
                          health.cpu_share > kOverloadedShare);
  health.is_nearly_full = health.memory_share >= kNearlyFullShare;
}

NodeHealth::Condition ConditionOf(const NodeHealth& health) {
  using Condition = NodeHealth::Condition;
  if (health.silence != nullptr)
    return health.silence->problem.empty() ? Condition::kAwaited : Condition::kUnreachable;
  if (health.node->status() == v1::NODE_STATUS_MISSING) return Condition::kAwaited;
  if (health.is_nearly_full) return Condition::kNearlyFull;
  if (health.is_overloaded) return Condition::kOverloaded;
  return health.is_idle ? Condition::kIdle : Condition::kFine;
}

}  // namespace

NodeHealth HealthOfNode(const LiveSnapshot& snapshot, const v1::Run& run, const v1::RunNode& node,
                        const v1::ProcessCensus* census) {
  const auto silence = snapshot.silences.find(node.name());
  NodeHealth health{.node = &node,
                    .silence = silence == snapshot.silences.end() ? nullptr : &silence->second,
                    .census = census == nullptr ? &v1::ProcessCensus::default_instance() : census};
  Measure(run, health);
  health.condition = ConditionOf(health);
  return health;
}

std::vector<NodeHealth> HealthOfNodes(const LiveSnapshot& snapshot) {
  const v1::Run& run = snapshot.report.runs.front().run;
  std::vector<NodeHealth> nodes;
  for (const v1::RunNode& node : run.nodes()) {
    const auto census = snapshot.censuses.find(node.name());
    nodes.push_back(HealthOfNode(snapshot, run, node,
                                 census == snapshot.censuses.end() ? nullptr : &census->second));
  }
  return nodes;
}

void SortWorstFirst(std::vector<NodeHealth>& nodes) {
  // The levels are rounded to coarse steps, so that similar nodes keep their places from frame to
  // frame.
  const auto key = [](const NodeHealth& health) {
    const bool is_full = health.condition == NodeHealth::Condition::kNearlyFull;
    const double level =
        is_full ? -50 * health.memory_share.value_or(0) : 4 * health.cpu_share.value_or(0);
    return std::tuple(health.condition, std::isfinite(level) ? std::round(level) : 0);
  };
  std::ranges::stable_sort(nodes, {}, key);
}

}  // namespace jobtop
