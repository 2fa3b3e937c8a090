// Finds when a job last showed signs of work, and whether it hung.
#pragma once

#include <cstdint>
#include <optional>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A job that keeps less than this share of one CPU busy on a node is only waiting there.
inline constexpr double kIdleCpus = 0.05;

// How long a job can live on after a scheduler has begun to kill it. Slurm's default is 30 s.
inline constexpr double kKillGraceSeconds = 45;

// Adds the progress of one part, from any node, to that of the run.
void AddProgress(const v1::Progress& part, v1::Progress& total);

// When a run showed one kind of activity, such as writing. What the job did while it was being
// killed is left out.
struct ActivityPattern {
  std::optional<double> last_time;  // Empty if the job never showed this activity.
  double silence_seconds = 0;       // How long the job ran after last_time.
  double span_seconds = 0;          // The time from the first activity to the last.
  uint64_t intervals = 0;           // The number of sampling intervals or buckets with activity.
  double longest_pause_seconds = 0;
};

// These return the run's use of CPUs, and its writes. The result is empty if the activity was not
// measured on all of the run's nodes.
std::optional<ActivityPattern> CpuPattern(const v1::Run& run);
std::optional<ActivityPattern> WritePattern(const v1::Run& run);

// The evidence that a job hung.
struct Hang {
  enum class Sign {
    kNeverWorked,    // The job was idle almost from its start.
    kWentIdle,       // The job stopped both computing and writing.
    kOutputStopped,  // The job's regular output stopped, though its CPUs stayed busy.
    kStalled,        // The job was idle but for a trickle of I/O, and its stacks stood still.
    kSpun,           // The job kept CPUs or GPUs busy with nothing but waiting.
  };

  Sign sign = Sign::kWentIdle;
  double time = 0;     // When the hang began.
  double seconds = 0;  // How long the job ran after that time.
  bool output_was_regular = false;
  bool gpus_spun = false;
};

// Returns a hang if there is enough evidence that the job made no progress towards the end of its
// run.
std::optional<Hang> FindHang(const v1::Run& run);

// Returns how long a job that has run for `wall_seconds` must have kept writing before its output
// counts as regular, and not as messages at start-up.
double ShortestRegularSeconds(double wall_seconds);

}  // namespace jobtop
