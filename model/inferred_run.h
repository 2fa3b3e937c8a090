// Builds a run from parts alone, for when no scheduler has given facts.
#pragma once

#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"

namespace jobtop {

// Returns the run of the one attempt to which `parts` belong. Its facts are inferred from the
// parts' times, their cgroups' limits, the script's exit record and the job's environment. `parts`
// must not be empty.
v1::Run InferRun(const NodeParts& parts);

// Returns the number of nodes that the job's environment names, or 0 if no part says.
uint32_t NodeCountInEnvironment(const NodeParts& parts);

// Works out an inferred run's allocation from its nodes. Call it again after adding nodes.
void InferAllocation(const NodeParts& parts, v1::Run& run);

}  // namespace jobtop
