// The top of a live view.
#pragma once

#include <cstddef>

#include "model/report/report.h"
#include "views/line.h"

namespace jobtop {

// The job's title, and its CPUs, memory, I/O and time, now and since it started.
Lines JobHeader(const Snapshot& snapshot, size_t width);

// The list's title, its jobs by state, and what those that run hold and use.
Lines ListHeader(const Snapshot& snapshot, size_t width);

// As many warnings as fit, and the count of the others.
Line WarningsLine(const std::vector<LiveWarning>& warnings, size_t width);

}  // namespace jobtop
