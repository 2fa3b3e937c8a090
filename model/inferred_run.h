#pragma once

#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"

namespace jobtop {

// The run of one attempt for which no scheduler has given facts. It takes them from the parts'
// times, their cgroups' limits, the script's exit record, and the job's environment.
v1::Run InferRun(const Parts& parts);

// How many nodes the job has, by its environment. 0 if no part says.
uint32_t ClaimedNodeCount(const Parts& parts);

// Works out an inferred run's allocation from its nodes. Call it again after adding nodes.
void InferAllocation(const Parts& parts, v1::Run& run);

}  // namespace jobtop
