// What each v1::JobState says about a job's life. Code asks these functions and never compares
// states with < or >, because the API gives their numbers no meaning.
#pragma once

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The groups of states that jobtop treats alike.
enum class JobPhase {
  kNotStarted,     // The job is pending, or its state is not known.
  kActive,         // The job is running or suspended.
  kEnding,         // The scheduler is stopping the job's processes.
  kEndingUnknown,  // The job has ended, and nothing says how.
  kCompleted,      // The job's script exited with status 0.
  kFailed,         // The job's script exited with another status, or was killed by a signal.
  kStopped,        // A person, a limit or the scheduler ended the job, or its node failed.
  kUnrecognized,   // A newer jobtop sent a state that this one lacks. It counts as kStopped.
};

JobPhase PhaseOf(v1::JobState state);

// True from the moment at which the job begins to run, and also after it has ended.
bool HasStarted(v1::JobState state);

// True once the scheduler has begun to end the job, and also after it has ended.
bool IsEndingOrEnded(v1::JobState state);

// True if the job is over, whether or not the state says how it ended.
bool HasEnded(v1::JobState state);

// True if the job is over and the state says how it ended.
bool HasKnownEnding(v1::JobState state);

// True if the job is known to have failed or to have been stopped.
bool FailedOrWasStopped(v1::JobState state);

// True if the job did not end by itself: it was cancelled, killed at a limit, preempted, requeued,
// or lost with a node. Its exit status then tells only how it was stopped.
bool WasStopped(v1::JobState state);

}  // namespace jobtop
