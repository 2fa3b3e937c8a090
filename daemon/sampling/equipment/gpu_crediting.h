// Decides which jobs hold each GPU, and adds its figures to their accounts. It is free of I/O.
#pragma once

#include <string>
#include <vector>

#include "daemon/sampling/equipment/source.h"

namespace jobtop {

// Whether the job was given the GPU with this UUID, or has been seen on it.
bool HoldsGpu(const MeteredJob& job, const std::string& uuid);

// Turns the indices that the scheduler has newly given for the job into the UUIDs of `gpus`.
void FollowGpuGrant(const MeteredJob& job, const std::vector<GpuReading>& gpus);

// Credits `jobs` with what happened between two readings of the same GPUs. `has_foreign_pids` says
// that the driver may list processes by their numbers in another pid namespace.
void CreditGpus(const std::vector<GpuReading>& before, const std::vector<GpuReading>& now,
                TimeSpan span, bool has_foreign_pids, const std::vector<const MeteredJob*>& jobs);

}  // namespace jobtop
