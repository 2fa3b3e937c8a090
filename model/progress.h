// When a job last showed signs of work, and whether it hung.
#pragma once

#include <cstdint>
#include <optional>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A node on which a job keeps less than this share of one CPU busy is only waiting.
inline constexpr double kIdleCpus = 0.05;

// How long a job can live on after a scheduler has begun to kill it. Slurm's default is 30 s.
inline constexpr double kDyingSeconds = 45;

// Adds the progress of another node, or of another stay on the same node.
void AddProgress(const v1::Progress& part, v1::Progress& total);

// One kind of activity in a run. What the job did while it was being killed is left out.
struct Rhythm {
  std::optional<double> last_time;  // Empty if the job never showed this activity.
  double silence_seconds = 0;       // The time that the job ran for after that.
  double span_seconds = 0;          // From the first time to the last.
  uint64_t intervals = 0;
  double longest_pause_seconds = 0;
};

// Each is empty if the activity was not measured on all of the run's nodes.
std::optional<Rhythm> CpuRhythm(const v1::Run& run);
std::optional<Rhythm> WriteRhythm(const v1::Run& run);

struct Hang {
  enum class Sign {
    kNeverWorked,    // It was idle almost from its start.
    kWentIdle,       // It stopped both computing and writing.
    kOutputStopped,  // Its regular output stopped, though its CPUs stayed busy.
  };

  Sign sign = Sign::kWentIdle;
  double time = 0;     // When it began.
  double seconds = 0;  // How long the job ran for after that.
  bool output_was_regular = false;
};

// The evidence that a job made no progress for the last part of its run, if there is enough.
std::optional<Hang> FindHang(const v1::Run& run);

// For how long a job that has run for `wall_seconds` must have written regularly, for that to be
// more than the messages of its start.
double ShortestRegularSeconds(double wall_seconds);

}  // namespace jobtop
