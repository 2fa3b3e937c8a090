// Interprets the figures of a job's GPUs: how busy they were, and how much of them the job used.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A GPU whose utilisation is below this share counts as idle.
inline constexpr double kIdleGpuShare = 0.02;
// Below this share, a GPU counts as idle for most of the time.
inline constexpr double kLowGpuShare = 0.3;
// This SM activity counts as full use. Even well-tuned programs leave gaps between kernels.
inline constexpr double kFullSmActivity = 0.8;

// What the use of a GPU was worked out from, the best first.
enum class GpuBasis { kSmActivity, kPower, kUtilization };

// The means of one GPU, or of several, over a run. The shares go from 0 to 1.
struct GpuUse {
  double utilization = 0;  // The share of the time in which a kernel of the job ran.
  double used = 0;         // How much of its part of the GPU the job used.
  double held = 1;         // That part, which is less than 1 if jobs shared the GPU.
  GpuBasis basis = GpuBasis::kSmActivity;

  bool is_shared() const { return held < 0.99; }
  bool is_idle() const { return utilization < kIdleGpuShare * held; }
};

// The result is empty unless the GPU was measured for at least half of the run.
std::optional<GpuUse> UseOfGpu(const v1::Gpu& gpu, double wall_seconds);

// Returns the use of each of the run's GPUs, or an empty list unless all are known.
std::vector<GpuUse> GpuUses(const v1::Run& run);

// Returns the means of `uses`, which must not be empty, with the worst basis of any that worked.
GpuUse MeanGpuUse(const std::vector<GpuUse>& uses);

// Returns the share of its GPUs that the run used, if that is known for all of them.
std::optional<double> GpuEfficiency(const v1::Run& run);

// Whether there is any sign that the run had GPUs, even if nothing else is known of them.
bool HasGpus(const v1::Run& run);

// The number of GPUs that the run held, where a shared one counts as a fraction.
double HeldGpus(const v1::Run& run);

// Returns the mean of one of v1::Gpu's sums over counted_seconds, if that sum is known.
std::optional<double> CountedMean(const v1::Gpu& gpu, bool is_known, double sum);

std::optional<double> MeanGpuWatts(const v1::Gpu& gpu);

// True if the job had a process on a GPU that was not idle, or has GPUs that could not be read.
bool HasWorkingGpu(const v1::Equipment& equipment);

bool IsBusyNow(const v1::Gpu& gpu);

// A GPU's node and index, as in "n1:0". A GPU whose index is not known is called "unused".
std::string GpuLabel(const v1::Gpu& gpu);

// Release 0.1 recorded only how long a GPU was measured and busy. This sets held_seconds and
// idle_seconds from those, if they are absent, so that more can be added to them.
void FillHeldSeconds(v1::Gpu& gpu);

// Adds to `total` the figures that the same GPU has in a later part of the job.
void AddLaterGpuFigures(v1::Gpu later, v1::Gpu& total);

}  // namespace jobtop
