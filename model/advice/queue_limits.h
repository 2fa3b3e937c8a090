// Works out what a job's queue and QOS allow it to ask for. A limit that the job's own request
// exceeded evidently does not apply to that job, so every result allows `held`, the request that
// the job had.
#pragma once

#include <cstdint>

#include "jobtop/v1/run.pb.h"
#include "model/advice/evidence.h"
#include "model/advice/request_plan.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Returns the most memory on each node, in bytes, for `nodes` nodes with `cpus` CPUs each. The
// result is infinite if there is no limit.
double MostMemory(const v1::Facts& facts, const ResourceRequest& held, uint32_t nodes, double cpus);

// Returns MostMemory for the shape that `plan` suggests. The scheduler must accept each piece of
// advice alone, so idle nodes still count. Merged nodes do not, because the advice to merge them
// includes their memory.
double MostMemoryFor(const Evidence& evidence, const RequestPlan& plan);

// Returns the least memory on each of `nodes` nodes, in bytes.
double LeastMemory(const v1::Facts& facts, const ResourceRequest& held, uint32_t nodes);

// Returns the longest time limit for the CPUs that the job had, in seconds. The result is infinite
// if there is no limit.
double MostSeconds(const v1::Facts& facts, const ResourceRequest& held);

// Returns the fewest nodes that meet the queue's minimums, if the request for each node is
// unchanged.
uint32_t FewestNodes(const v1::Facts& facts, const ResourceRequest& held,
                     const SchedulerTraits& scheduler);

// Returns the CPUs that the job asked for on each node. The job held more if it was given whole
// cores or whole nodes.
double AskedCpusPerNode(const v1::Facts& facts, const ResourceRequest& held,
                        const SchedulerTraits& scheduler);

}  // namespace jobtop
