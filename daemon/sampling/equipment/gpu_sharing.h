// Shares one GPU out among the jobs that hold it. It is free of I/O.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "collectors/gpu/gpu_library.h"

namespace jobtop {

// What one job had of one GPU over a span of time.
struct GpuShare {
  uint32_t index = 0;
  const GpuReading* reading = nullptr;
  bool is_given = false;   // The scheduler gave the job this GPU.
  bool is_open = false;    // The job has a process on the GPU.
  GpuProcesses processes;  // Those of the job.
  double held = 1;         // One over the number of jobs that hold the GPU.
  // The job's part of the GPU's work, from 0 to 1. Empty if that cannot be told.
  std::optional<double> work = 1;
  std::optional<double> card_watts;
  std::optional<double> watts;  // The job's part of those.
};

// Returns the card's mean power between two readings.
std::optional<double> MeanCardWatts(const GpuReading& before, const GpuReading& now);

// Sets `held`, `work` and `watts` in the shares of all the jobs that hold one GPU. Their other
// members must be set.
void ShareOutGpu(const std::vector<GpuShare*>& holders);

}  // namespace jobtop
