#pragma once

#include <string>

#include "model/report/overview.h"
#include "views/json_values.h"

namespace jobtop {

// One frame of `jobtop cluster`, all on one line. `overview` must be the snapshot's own.
std::string OverviewJson(const LiveSnapshot& snapshot, const Overview& overview,
                         const OverviewChoice& choice);

// The keys of a frame that cover all its jobs, and the rows of its groups.
Json OverviewTotals(const LiveSnapshot& snapshot, const Overview& overview);
Json GroupObjects(const LiveSnapshot& snapshot, const OverviewChoice& choice);

}  // namespace jobtop
