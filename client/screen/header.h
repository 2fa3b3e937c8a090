// The lines at the top of a live view.
#pragma once

#include <cstddef>

#include "model/report/live_snapshot.h"
#include "views/line.h"

namespace jobtop {

// Shows the job's title, and its use of CPUs, memory, I/O and time, both now and since its start.
Lines JobHeader(const LiveSnapshot& snapshot, size_t width);

// Shows the list's title, how many jobs are in each state, and what the running jobs hold and use.
Lines ListHeader(const LiveSnapshot& snapshot, size_t width);

// Shows as many warnings as fit on one line, and counts the others.
Line WarningsLine(const std::vector<LiveWarning>& warnings, size_t width);

// The time of day, for the right end of a title.
Line ClockText(double time);

}  // namespace jobtop
