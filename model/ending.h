#pragma once

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Gives an end, at `time`, to a run whose work is over but whose scheduler has not settled its
// state. The state is JOB_STATE_ENDED unless the evidence says more. `being_killed` means that the
// scheduler began to end the job while its script still ran.
void SettleEnding(double time, bool being_killed, v1::Run& run);

// Whether the job, or any process of it, was killed for lack of memory.
bool HadOomKill(const v1::Run& run);

}  // namespace jobtop
