#pragma once

#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Sums up processes that an Inspector has looked at.
v1::ProcessCensus MakeCensus(const TrackedProcesses& processes, double uptime);

}  // namespace jobtop
