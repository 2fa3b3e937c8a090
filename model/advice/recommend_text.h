// The sentences of a recommendation for several runs.
#pragma once

#include <string>
#include <vector>

#include "common/config.h"
#include "model/advice/planned_runs.h"
#include "model/advice/recommend.h"

namespace jobtop {

// Says what to ask for and why, and which runs were left out. `recommendation` must have a request.
std::string DescribeRecommendation(const Recommendation& recommendation,
                                   const std::vector<PlannedRun>& planned_runs, bool some_wait,
                                   const Config::Advice& settings);

}  // namespace jobtop
