#pragma once

#include <string>

#include "model/advice/evidence.h"
#include "model/advice/grade.h"

namespace jobtop {

inline constexpr const char* kLowUseRuleId = "low-use";

double MostCpusBusyAtOnce(const v1::Timeline& timeline);

// For a job that used too little for a B, and that no other rule has helped: what its owner can do,
// or why nothing can be done.
std::string ExplainLowUse(const Evidence& evidence, Underused what);

}  // namespace jobtop
