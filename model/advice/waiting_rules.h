// The rules about CPU time that went into waiting. The plan holds one cause, so at most one of them
// applies to a run.
#pragma once

#include <string>

#include "model/advice/rules.h"
#include "model/advice/waiting_cause.h"

namespace jobtop {

inline constexpr const char* kRankImbalanceRuleId = "rank-imbalance";
inline constexpr const char* kPoorScalingRuleId = "poor-scaling";
inline constexpr const char* kOpenMpWaitRuleId = "openmp-wait";

const char* RuleIdOf(WaitingCause::Kind kind);

MaybeFinding RankImbalance(const Evidence& evidence, const RequestPlan& plan);
MaybeFinding PoorScaling(const Evidence& evidence, const RequestPlan& plan);
MaybeFinding OpenMpWait(const Evidence& evidence, const RequestPlan& plan);

// Returns "MPI", "OpenMP" or "MPI and OpenMP".
const char* WhereItWaited(const CpuProfile& profile);

}  // namespace jobtop
