#pragma once

#include "schedulers/scheduler_module.h"

namespace jobtop {

// Returns all that jobtop knows of PBS and Torque.
SchedulerModule PbsModule();

}  // namespace jobtop
