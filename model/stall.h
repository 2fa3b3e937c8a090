// Works out from the stalls of a job's nodes whether the whole job has stalled.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"

namespace jobtop {

// Whether a process of this name is a shell, which does little but wait for other processes.
bool IsShell(absl::string_view process_name);

// Sets the run's stalled_since_time if no node makes progress, and sets its stacks_were_kept.
// `parts` must be in order of start.
void AddStalls(const NodeParts& parts, v1::Run& run);

// Whether the run was killed for memory long after `time`, and then ended. It was alive to its end,
// however quiet it had been.
bool EndedInOomKillAfter(const v1::Run& run, double time);

struct Stall {
  double time = 0;     // When the job last made progress.
  bool spins = false;  // The job has kept CPUs or GPUs busy since, with nothing but waiting.
  bool gpus_spin = false;
};

// Returns the stall that lasts until now, or lasted until the run's end. A job that ended well or
// is suspended has none, and neither has a session that waits for its user.
std::optional<Stall> FindStall(const v1::Run& run);

}  // namespace jobtop
