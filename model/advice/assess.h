// Grades one run and gives advice on it.
#pragma once

#include "common/config.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/request_plan.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Applies the rules, orders their findings by saving, and grades the run. The advice has no
// directives yet; the job's scheduler adds those.
v1::Assessment Assess(const v1::Run& run, const Config& config, const SchedulerTraits& scheduler);

// The address of the run's page on the site's portal, or "" if it has none.
std::string PageUrlOf(const v1::Run& run, const Config& config);

// Applies only the rules of behaviour, and returns which of the run's symptoms they explain.
Explained FindWhatIsExplained(const Evidence& evidence);

}  // namespace jobtop
