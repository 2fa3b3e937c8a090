// Finds what looks wrong with a running job, for the live view.
#pragma once

#include <vector>

#include "model/report/live_snapshot.h"
#include "model/report/node_health.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Returns the warnings about the snapshot's job, the most serious first. A list of jobs gets
// warnings only about nodes that do not answer.
std::vector<LiveWarning> FindWarnings(const LiveSnapshot& snapshot,
                                      const SchedulerTraits& scheduler);

// Adds the warnings about one of the snapshot's runs, given the health of its nodes.
void AddWarningsOfRun(const LiveSnapshot& snapshot, const v1::Run& run,
                      std::vector<NodeHealth> nodes, const SchedulerTraits& scheduler,
                      std::vector<LiveWarning>& warnings);

}  // namespace jobtop
