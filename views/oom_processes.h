// Shows the processes that held the memory when a job ran out of it.
#pragma once

#include <cstddef>

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"
#include "views/line.h"

namespace jobtop {

// Describes the largest processes at the run's first kill, in lines at most `width` wide. There are
// no lines if no process is known.
Lines OomProcessLines(const v1::Run& run, size_t width);

// Sets "largest_processes" and "other_processes", if the kill has them.
void PutOomProcesses(Json& object, const v1::OomKill& kill);

}  // namespace jobtop
