#pragma once

#include <string>

#include "model/report/overview.h"

namespace jobtop {

// One frame of `jobtop cluster`, all on one line. `overview` must be the snapshot's own.
std::string OverviewJson(const LiveSnapshot& snapshot, const Overview& overview,
                         const OverviewChoice& choice);

}  // namespace jobtop
