// The sentences of a recommendation for several runs.
#pragma once

#include <string>
#include <vector>

#include "common/config.h"
#include "model/advice/recommend.h"
#include "model/advice/run_standing.h"

namespace jobtop {

// What to ask for, why, and which runs that is not based on. `recommendation` must have a request.
std::string DescribeRecommendation(const Recommendation& recommendation,
                                   const std::vector<RunStanding>& standings, bool some_wait,
                                   const Config::Advice& settings);

}  // namespace jobtop
