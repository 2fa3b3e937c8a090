// Works out how a run ended.
#pragma once

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Ends, at `time`, a run whose work is over but whose scheduler has not yet said how it ended. The
// state becomes JOB_STATE_ENDED unless the script's exit, an OOM kill or the time limit says more.
// `being_killed` means that the scheduler began to end the job while its script still ran.
void InferEnding(double time, bool being_killed, v1::Run& run);

// True if the job, or any of its processes, was killed for lack of memory. The job may still be
// running, or may have been stopped later for another reason.
bool HadOomKill(const v1::Run& run);

// Returns the node that saw the first such kill, or null if none saw one.
const v1::RunNode* NodeOfFirstOomKill(const v1::Run& run);

// True if "out of memory" is the name for how the run ended. Schedulers disagree on the state of a
// job that lost a process to the kernel's OOM killer, and its script can even exit with status 0.
// So the kill decides, unless the job still runs or was stopped for another reason.
bool RanOutOfMemory(const v1::Run& run);

// The state to show to people: the scheduler's, unless the run RanOutOfMemory.
v1::JobState ShownState(const v1::Run& run);

}  // namespace jobtop
