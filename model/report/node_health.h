// Judges how each node of a running job is doing.
#pragma once

#include <optional>
#include <vector>

#include "model/report/live_snapshot.h"

namespace jobtop {

// A node is overloaded if the job's busy threads or CPU use exceed this share of its CPUs there.
inline constexpr double kOverloadedShare = 1.15;
// A node is nearly full if the job uses this share of its memory limit there.
inline constexpr double kNearlyFullShare = 0.9;

// How one node of a running job is doing.
struct NodeHealth {
  // The conditions are listed from the worst to the best, which is the order of SortWorstFirst.
  enum class Condition { kUnreachable, kNearlyFull, kOverloaded, kIdle, kAwaited, kFine };

  const v1::RunNode* node = nullptr;
  const SilentNode* silence = nullptr;        // Null if the node answers.
  const v1::ProcessCensus* census = nullptr;  // Never null.
  std::optional<double> busy_cpus;
  std::optional<double> cpu_share;  // The busy share of the CPUs that the job holds on the node.
  double waiting_share = 0;         // The part of cpu_share that is known to be only waiting.
  std::optional<double> memory_share;
  bool is_idle = false;
  bool is_overloaded = false;
  bool is_nearly_full = false;
  Condition condition = Condition::kFine;
};

// Returns the health of one node of one of the snapshot's runs. `census` may be null. The result
// points into the arguments.
NodeHealth HealthOfNode(const LiveSnapshot& snapshot, const v1::Run& run, const v1::RunNode& node,
                        const v1::ProcessCensus* census);

// Returns the health of each node of the snapshot's first run, in the scheduler's order. The
// snapshot must have a run, and the result points into it.
std::vector<NodeHealth> HealthOfNodes(const LiveSnapshot& snapshot);

void SortWorstFirst(std::vector<NodeHealth>& nodes);

}  // namespace jobtop
