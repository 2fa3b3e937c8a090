#pragma once

#include <vector>

#include "model/report/report.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// What looks wrong with the snapshot's job, the gravest first. A list is warned only of nodes that
// do not answer.
std::vector<LiveWarning> FindWarnings(const Snapshot& snapshot, const SchedulerTraits& scheduler);

}  // namespace jobtop
