#pragma once

#include "model/scheduler_traits.h"

namespace jobtop {

inline constexpr SchedulerTraits kGeTraits = {
    .launch_advice =
        "Start ranks with qrsh -inherit, or an mpirun that was built for Grid Engine. Choose a "
        "parallel environment for which 'qconf -sp NAME' shows control_slaves TRUE.",
    .directive_prefix = "#$",
    .name_option = "-N",
    .can_miss_all_ranks = true,
    .site_sets_memory_scope = true};

}  // namespace jobtop
