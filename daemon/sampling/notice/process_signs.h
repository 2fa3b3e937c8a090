// What a job's processes tell the event watch.
#pragma once

#include <string>
#include <vector>

#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Whether the job is kept from working: a process is stopped, or has been blocked in the kernel
// for a while.
bool IsHeldUp(const TrackedProcesses& processes, double uptime);

// Returns the name of each of the owner's processes that is still running after the job's last
// sample, and that nothing is killing.
std::vector<std::string> NamesOfSurvivors(const TrackedProcesses& processes, const ProcFs& proc,
                                          uid_t owner);

}  // namespace jobtop
