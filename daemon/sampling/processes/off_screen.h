#pragma once

#include "daemon/records/viewing.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Sets `is_off_screen` for each process whose row the viewers will not be sent, and whose files are
// unlikely to change the sums and counts that they are sent. Such a process was asleep and moved no
// data when it was last read, and has run only a little since the last tick. The processes' clocks
// must have been read at `uptime`, which is a tick.
void MarkOffScreen(const Screenful& screenful, double uptime, TrackedProcesses& processes);

}  // namespace jobtop
