#pragma once

#include "schedulers/scheduler_module.h"

namespace jobtop {

// Returns all that jobtop knows of Grid Engine.
SchedulerModule GeModule();

}  // namespace jobtop
