// The stages in which the parts of one attempt are added up to a run. The run must already have its
// facts.
#pragma once

#include "model/attempts.h"
#include "model/commands.h"

namespace jobtop {

// Adds the commands of a part or a pool. jobtop's own hook is added without its name.
void AddCommandsOfJob(const Commands& commands, CommandTable& table);

// Gives `run` a node for each host in its facts or in `parts`, and adds each part to its node. A
// node's allocation starts as what its cgroup confined the job to.
void AddNodes(const NodeParts& parts, v1::Run& run);

// Returns the sum of the nodes' allocations. A total is known only if it is known for every node.
v1::Resources TotalAllocation(const v1::Run& run);

// Corrects each node's allocation by what the scheduler says, and completes the allocation in the
// facts from the nodes. A cpuset counts as the allocation only if the scheduler's count agrees,
// because sites need not confine jobs.
void ReconcileAllocation(v1::Run& run);

// Sets the run's wall time: the parts' if it agrees with the scheduler's, and otherwise the
// scheduler's. The scheduler counts whole seconds, which is too coarse for a short job, but only it
// knows about suspension and about time in which nothing ran.
void ReconcileWallTime(const NodeParts& parts, v1::Run& run);

// Sets the run's usage, activity, timeline and equipment from its nodes.
void AddUpNodes(v1::Run& run);

}  // namespace jobtop
