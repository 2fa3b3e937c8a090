// Works out the run with half the CPUs that is suggested to a job that mostly waited.
#pragma once

#include <optional>

#include "model/advice/evidence.h"
#include "model/advice/request_plan.h"

namespace jobtop {

// The result is empty if no smaller run would be cheaper, not much slower, and within the queue's
// limits. The trial's time limit is left for the caller to set.
std::optional<SmallerTrial> PlanSmallerTrial(const Evidence& evidence, const WaitingCause& cause,
                                             const ResourceRequest& held);

}  // namespace jobtop
