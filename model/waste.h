// What a job holds and does not use: now, or over its whole run.
#pragma once

#include <cstdint>
#include <optional>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// In a ranking of waste, an idle GPU weighs as much as this many idle cores, which is about what it
// costs.
inline constexpr double kCoresOfGpu = 32;

// Unused memory of this size weighs as much as one idle core.
inline constexpr double kMemoryBytesOfCore = 4.0 * (1U << 30U);

// Waiting beyond this share of a job's CPU time counts as idle time.
inline constexpr double kAllowedWaiting = 0.2;

struct ClusterSize {
  uint64_t cpus = 0;
  uint64_t gpus = 0;
};

// What one running job holds now, or several together. The figures that are not optional can be
// added up, and leave out what is unknown.
struct Holding {
  double cpus = 0;
  double measured_cpus = 0;  // Those of the CPUs whose use is known.
  double working_cpus = 0;   // A CPU works if its core does.
  double gpus = 0;
  double measured_gpus = 0;
  std::optional<double> idle_cores;
  std::optional<double> idle_gpus;

  void Add(const Holding& other);
  double waste() const { return idle_cores.value_or(0) + kCoresOfGpu * idle_gpus.value_or(0); }
};

// All that a job holds is idle once it has stalled, however busy it keeps its CPUs.
Holding HoldingOf(const v1::Run& run);

// The same for the CPUs that a job holds on one node.
Holding CpuHoldingOf(const v1::RunNode& node, bool has_stalled);

// Returns what a finished run wasted, in core-seconds: its idle cores or its unused memory,
// whichever weighs more, and its idle GPUs.
double WastedCoreSeconds(const v1::Run& run);

}  // namespace jobtop
