// The steps that add the parts of one attempt up to a run, which already has its facts.
#pragma once

#include "model/attempts.h"

namespace jobtop {

// Gives `run` a node for each host of its facts and of `parts`, with confinement as allocation.
void AddNodes(const Parts& parts, v1::Run& run);

// Each total is known only if it is for every node.
v1::Resources TotalAllocation(const v1::Run& run);

void SettleAllocation(v1::Run& run);
void SettleWallTime(const Parts& parts, v1::Run& run);
void AddUpNodes(v1::Run& run);

}  // namespace jobtop
