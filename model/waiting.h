// The CPU time that a job spends waiting: in MPI, in an OpenMP runtime, or for a GPU.
#pragma once

#include <optional>

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Returns the share of activity.cpu_percent that is spent waiting, in percent of one CPU.
inline std::optional<double> WaitingPercent(const v1::Activity& activity) {
  if (!activity.has_mpi_percent()) return std::nullopt;
  return activity.mpi_percent() + activity.openmp_wait_percent() + activity.gpu_wait_percent();
}

}  // namespace jobtop
