// What a job's queue and QOS allow it to ask for. A limit that the job's own request went beyond
// does not hold for that job, so every result admits the request that the job had.
#pragma once

#include <cstdint>

#include "jobtop/v1/run.pb.h"
#include "model/advice/needs.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// The most memory on each node, in bytes, for that many nodes with that many CPUs each. Infinite
// if there is no limit.
double MostMemory(const v1::Facts& facts, const Ask& held, uint32_t nodes, double cpus);

// The least memory on each of that many nodes, in bytes.
double LeastMemory(const v1::Facts& facts, const Ask& held, uint32_t nodes);

// The longest time limit with the CPUs that the job had, in seconds. Infinite if there is none.
double MostSeconds(const v1::Facts& facts, const Ask& held);

// The fewest nodes, if each is asked for as it was.
uint32_t FewestNodes(const v1::Facts& facts, const Ask& held, const SchedulerTraits& scheduler);

// The CPUs that the job asked for on each node. It held more if it had whole cores or whole nodes.
double AskedCpusPerNode(const v1::Facts& facts, const Ask& held, const SchedulerTraits& scheduler);

}  // namespace jobtop
