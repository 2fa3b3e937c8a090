// Plans a request for each of several runs, and decides how far each run can be trusted to show
// what such jobs need.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/config.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/request_plan.h"
#include "model/run_reader.h"

namespace jobtop {

// Why a run may need more than it was seen to use.
enum class Doubt {
  kOutOfMemory,
  kOutOfTime,
  kFailed,
  kStopped,  // The run was cancelled or preempted, or lost its node.
  kRunning,
  kEndingUnknown,
  kEndUnseen,  // The run completed, but its last moments were not measured.
  kUnmeasured,
  kUnanswered,  // The scheduler could not be asked about the run.
};

// Why a recommendation leaves a run out.
enum class Omission {
  kKilledAtLowerLimit,  // A completed run has shown that its limit was too low.
  kFailedEarly,
  kEndingUnknown,
  kEndUnseen,
  kComponent,  // The components of a heterogeneous job are meant to differ.
};

// What a recommendation needs to know of a run, once the run's own request has been planned.
struct RunSketch {
  size_t index = 0;  // The run's position among all the runs.
  std::string display_id;
  std::string queue;
  double wall_seconds = 0;
  bool from_accounting = false;
};

struct PlannedRun {
  RunSketch run;
  // If the run had no limit and other runs had one, `plan.suggested` has a limit that would be
  // enough.
  RequestPlan plan;
  std::optional<Doubt> doubt;
  std::optional<Omission> omission;
  // These are true if the run had no such limit, and no limit is known to be enough.
  bool has_unknown_memory = false;
  bool has_unknown_time = false;
  double peak_bytes = 0;  // The measured memory peak of its fullest node.
  double busy_cpus = 0;   // The mean number of busy CPUs on its busiest node.
  // If the run may have failed for lack of memory, this is the id of a run that completed with a
  // higher limit.
  std::optional<std::string> completed_with_more;

  bool is_conclusive() const { return !doubt && !omission; }
};

// Returns one entry for each run, in the same order. For a run that is left out,
// `plan.suggested` holds only what the run was seen to use, or nothing.
std::vector<PlannedRun> PlanRuns(const RunReader& runs, bool skip_early_failures,
                                 const AdviceSettings& settings);

}  // namespace jobtop
