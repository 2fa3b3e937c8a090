// Keeps the figures of one GPU for one job. It is free of I/O.
#pragma once

#include "daemon/sampling/equipment/gpu_sharing.h"
#include "jobtop/v1/equipment.pb.h"

namespace jobtop {

// Returns the figures of a GPU that the job has left idle for `idle_seconds` before `share`.
v1::Gpu NewGpu(const GpuShare& share, double idle_seconds);

// Adds a share that lasted `seconds` to the sums, and sets the current levels from it.
void AddGpuShare(const GpuShare& share, double seconds, v1::Gpu& gpu);

void AddGpuError(uint32_t xid, double time, v1::Gpu& gpu);

void ClearGpuLevels(v1::Gpu& gpu);

}  // namespace jobtop
