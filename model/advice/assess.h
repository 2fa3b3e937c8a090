// Grades and advice. Directives are left empty, for a scheduler to word.
#pragma once

#include "common/config.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/needs.h"
#include "model/scheduler_traits.h"

namespace jobtop {

v1::Assessment Assess(const v1::Run& run, const Config& config, const SchedulerTraits& scheduler);

// What the behaviour of a run says of its idle CPUs, or of its long run time.
Excuses FindExcuses(const Evidence& evidence);

}  // namespace jobtop
