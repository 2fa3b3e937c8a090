// Turns the figures of a profile into shares of CPU time, and says how far they can be trusted.
#pragma once

#include <optional>

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Where the profiled CPU time went. The six shares are estimates, and add up to 1.
struct CpuProfile {
  double program = 0;
  double maths = 0;
  double kernel = 0;
  double mpi = 0;
  double openmp_wait = 0;
  double gpu_wait = 0;

  double coverage = 0;  // The share of all the CPU time that was profiled.
  double samples = 0;

  double waiting() const { return mpi + openmp_wait + gpu_wait; }

  // True if the shares describe the whole of the CPU time well enough for a grade or for advice.
  bool is_reliable() const;
};

// The result is empty if there are too few samples for even a rough figure.
std::optional<CpuProfile> CpuProfileOf(const v1::Usage& usage);

// True if the job has waited, or now waits, enough for views to give the waiting a place.
bool WaitsNoticeably(const v1::Usage& usage, const v1::Activity& now);

// Returns the number of busy CPUs that now only wait, which is 0 if that is not known.
double WaitingCpus(const v1::Activity& now);

}  // namespace jobtop
