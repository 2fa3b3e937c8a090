#pragma once

#include "model/scheduler_traits.h"

namespace jobtop {

inline constexpr SchedulerTraits kPbsTraits = {
    .launch_advice =
        "Start ranks with pbsdsh, pbs_tmrsh, or an mpirun that was built with TM support, and not "
        "over ssh.",
    .directive_prefix = "#PBS",
    .name_option = "-N"};

}  // namespace jobtop
