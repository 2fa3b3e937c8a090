// How far each of several runs can be trusted to show what such jobs need.
#pragma once

#include <optional>
#include <vector>

#include "common/config.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/needs.h"

namespace jobtop {

// Why a run does not show all that it needs.
enum class Doubt {
  kOutOfMemory,
  kOutOfTime,
  kFailed,
  kStopped,  // It was cancelled or preempted, or lost its node.
  kRunning,
  kEndingUnknown,
  kEndUnseen,  // It completed, but its last moments were not measured.
  kUnmeasured,
  kUnanswered,  // The scheduler could not be asked about it.
};

// Why a recommendation is not based on a run.
enum class Omission {
  kOutgrown,  // It was killed at a limit that a completed run has since shown to be too low.
  kFailedEarly,
  kEndingUnknown,
  kEndUnseen,
  kComponent,  // The components of a heterogeneous job are meant to differ.
};

struct RunStanding {
  const v1::Run* run = nullptr;
  Needs needs;  // Where the run had no limit and others had one, `ask` has a limit that would do.
  Excuses excuses;
  std::optional<Doubt> doubt;
  std::optional<Omission> omission;
  bool has_unknown_memory = false;  // It had no limit, and no limit is known to be enough.
  bool has_unknown_time = false;
  double peak_bytes = 0;  // On its fullest node, as far as it was measured.
  double busy_cpus = 0;   // The mean on its busiest node.
  // If the run may have failed for lack of memory: a run that completed with a higher limit.
  const v1::Run* worked = nullptr;

  bool shows_need() const { return !doubt && !omission; }
};

// One standing for each run, in the same order. They point into `runs`. The `ask` of a run that is
// left out holds only what the run was seen to use, or nothing.
std::vector<RunStanding> FindStandings(const std::vector<const v1::Run*>& runs,
                                       bool skip_early_failures, const AdviceSettings& settings);

}  // namespace jobtop
