// Works out the whole new request for a job in one place. Each rule of request then describes one
// part of the plan, so the pieces of advice cannot conflict.
#pragma once

#include <cstdint>

#include "model/advice/evidence.h"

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
  bool idle_cpus = false;  // Fewer CPUs are not suggested.
  bool long_run = false;   // A longer time limit is not suggested.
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
};

RequestPlan PlanRequest(const Evidence& evidence, Explained explained);

}  // namespace jobtop
