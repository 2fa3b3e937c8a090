// Decides which one cause, if any, the advice gives for a job's waiting.
#pragma once

#include <optional>

#include "model/advice/evidence.h"
#include "model/rank_work.h"

namespace jobtop {

// From this share of the CPU time on, waiting costs a job its A, and gets advice.
inline constexpr double kMuchWaiting = 0.3;

struct WaitingCause {
  enum class Kind { kUnevenRanks, kPoorScaling, kOpenMp };

  Kind kind = Kind::kOpenMp;
  RankBalance ranks;  // It is not set for kOpenMp.
  // The share of the run that would not get longer on fewer CPUs, since it is spent waiting.
  double slack = 0;
};

// The result is empty if the job waited little, if its figures cannot tell why, or if it may hang.
std::optional<WaitingCause> FindWaitingCause(const Evidence& evidence);

}  // namespace jobtop
