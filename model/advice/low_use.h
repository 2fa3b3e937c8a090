// The rule low-use, which makes sure that every grade below B comes with something to do, or with
// the reason why there is nothing.
#pragma once

#include <string>

#include "model/advice/evidence.h"
#include "model/advice/grade.h"
#include "model/timeline_digest.h"

namespace jobtop {

inline constexpr const char* kLowUseRuleId = "low-use";

// Returns the highest number of busy CPUs among the loads.
double MostCpusBusyAtOnce(const std::vector<CpuLoad>& loads);

// Returns the advice for a job that used too little for a B, and for which no other rule has a
// remedy.
std::string ExplainLowUse(const Evidence& evidence, Underused what);

}  // namespace jobtop
