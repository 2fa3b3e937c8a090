#pragma once

#include "schedulers/scheduler_module.h"

namespace jobtop {

// Returns all that jobtop knows of LSF.
SchedulerModule LsfModule();

}  // namespace jobtop
