// Works out the whole new request for a job in one place. Each rule of request then describes one
// part of the plan, so the pieces of advice cannot conflict.
#pragma once

#include <cstdint>
#include <optional>

#include "model/advice/evidence.h"
#include "model/advice/waiting_cause.h"

namespace jobtop {

// Everything that a job asks for. Memory and time are 0 if there is no limit.
struct ResourceRequest {
  uint32_t nodes = 0;
  uint32_t cpus_per_node = 0;  // Hardware threads that the job may not use are not counted.
  bool whole_nodes = false;
  double memory_bytes = 0;     // The memory on each node.
  double seconds = 0;          // The time limit.
  double java_heap_bytes = 0;  // The -Xmx that Java needs if the job gets less memory than it had.

  bool HasShapeOf(const ResourceRequest& other) const {
    return nodes == other.nodes && cpus_per_node == other.cpus_per_node &&
           whole_nodes == other.whole_nodes;
  }
};

// The symptoms for which a rule of behaviour has found a cause other than the request. The plan
// does not change the request to suit those symptoms.
struct Explained {
  bool idle_cpus = false;  // Fewer CPUs are not suggested, and no cause of waiting is sought.
  bool long_run = false;   // A longer time limit is not suggested.
};

// A run with about half the CPUs, which is worth trying for a job that mostly waited. Only the user
// knows whether the program can run that way, so the trial is not part of the suggested request.
// But the suggested memory and time leave room for it, as far as the job had that much.
struct SmallerTrial {
  enum class Unit { kNodes, kRanks, kThreads };

  Unit unit = Unit::kNodes;
  uint32_t from = 0;
  uint32_t to = 0;
  double slowdown = 0;       // An estimate of the added run time, as a share of the job's.
  double memory_factor = 1;  // By how much the memory for each node, or each CPU, has to grow.
  bool needs_more_memory = false;  // The job's own request is too small for the trial.
  double seconds = 0;  // The time limit that the trial needs, if the job's own is too short.
};

struct RequestPlan {
  // The request that the job had.
  ResourceRequest held;
  // The request to make next time. It equals `held` wherever a change would be unsafe, impossible,
  // or too small to matter.
  ResourceRequest suggested;
  uint32_t idle_nodes = 0;        // How many idle nodes `suggested` drops.
  bool fewer_cpus = false;        // `suggested` has fewer CPUs on each node, or merges busy nodes.
  double least_memory_bytes = 0;  // The least that is safe on each node of `suggested`.
  Explained explained;
  std::optional<WaitingCause> waiting;
  std::optional<SmallerTrial> trial;
};

RequestPlan PlanRequest(const Evidence& evidence, Explained explained);

}  // namespace jobtop
