#pragma once

#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Counts the states, busy threads and ranks of processes that an Inspector has read.
v1::ProcessCensus MakeCensus(const TrackedProcesses& processes, double uptime);

}  // namespace jobtop
