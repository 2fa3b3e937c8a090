#pragma once

#include <optional>
#include <vector>

#include "model/report/report.h"

namespace jobtop {

inline constexpr double kOverloadedShare = 1.15;
inline constexpr double kNearlyFullShare = 0.9;

// How one node of a running job is doing.
struct NodeHealth {
  // The worst first.
  enum class Condition { kUnreachable, kNearlyFull, kOverloaded, kIdle, kAwaited, kFine };

  const v1::RunNode* node = nullptr;
  const Silence* silence = nullptr;           // Null if it answers.
  const v1::ProcessCensus* census = nullptr;  // Never null.
  std::optional<double> busy_cpus;
  std::optional<double> cpu_share;  // Of the CPUs that the job holds there.
  std::optional<double> memory_share;
  bool is_idle = false;
  bool is_overloaded = false;
  bool is_nearly_full = false;
  Condition condition = Condition::kFine;
};

// In the scheduler's order. They point into the snapshot, which must have a run.
std::vector<NodeHealth> HealthOfNodes(const Snapshot& snapshot);

void SortWorstFirst(std::vector<NodeHealth>& nodes);

}  // namespace jobtop
