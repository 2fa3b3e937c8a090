#pragma once

#include "model/scheduler_traits.h"

namespace jobtop {

inline constexpr SchedulerTraits kLsfTraits = {
    .launch_advice =
        "Start ranks with blaunch, or with an mpirun that was built for LSF, and not over ssh.",
    .directive_prefix = "#BSUB",
    .name_option = "-J",
    .puts_index_in_task_names = true};

}  // namespace jobtop
