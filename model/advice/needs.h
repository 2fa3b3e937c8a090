// What a job should ask for. It is worked out once, so that no two rules can disagree.
#pragma once

#include <cstdint>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"

namespace jobtop {

// A whole request. Memory and time are 0 where there is no limit.
struct Ask {
  uint32_t nodes = 0;
  uint32_t cpus_per_node = 0;  // As the request counts them: without threads that it may not use.
  bool whole_nodes = false;
  double memory_bytes = 0;  // On each node.
  double seconds = 0;
  double java_heap_bytes = 0;  // What Java must be told, if the job gets less memory than it had.

  bool HasShapeOf(const Ask& other) const {
    return nodes == other.nodes && cpus_per_node == other.cpus_per_node &&
           whole_nodes == other.whole_nodes;
  }
};

// What other findings say of a job's low use of CPUs, or of its long run.
struct Excuses {
  bool for_cpus = false;
  bool for_time = false;
};

struct Needs {
  Ask held;
  Ask ask;  // As `held` wherever a change would be unsafe, impossible, or too small to matter.
  uint32_t idle_nodes = 0;  // Those that `ask` does without.
  bool fewer_cpus = false;
  double least_memory_bytes = 0;  // On each node, in the shape of `ask`.
  Excuses excuses;
};

Needs FindNeeds(const Evidence& evidence, Excuses excuses);

// The GPUs that the job has on each node, in the shape of `ask`.
uint32_t GpusPerNode(const Evidence& evidence, const Needs& needs);

// Each adds one side of `ask` to a change, in the form that the job used.
void AddShape(const Evidence& evidence, const Needs& needs, v1::Change& change);
void AddMemory(const Evidence& evidence, const Needs& needs, v1::Change& change);

}  // namespace jobtop
