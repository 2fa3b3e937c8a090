#include "model/job_states.h"

namespace jobtop {

JobPhase PhaseOf(v1::JobState state) {
  switch (state) {
    case v1::JOB_STATE_UNSPECIFIED:
    case v1::JOB_STATE_PENDING:
      return JobPhase::kNotStarted;
    case v1::JOB_STATE_RUNNING:
    case v1::JOB_STATE_SUSPENDED:
      return JobPhase::kActive;
    case v1::JOB_STATE_COMPLETING:
      return JobPhase::kEnding;
    case v1::JOB_STATE_ENDED:
      return JobPhase::kEndingUnknown;
    case v1::JOB_STATE_COMPLETED:
      return JobPhase::kCompleted;
    case v1::JOB_STATE_FAILED:
      return JobPhase::kFailed;
    case v1::JOB_STATE_CANCELLED:
    case v1::JOB_STATE_TIMEOUT:
    case v1::JOB_STATE_OUT_OF_MEMORY:
    case v1::JOB_STATE_NODE_FAIL:
    case v1::JOB_STATE_PREEMPTED:
    case v1::JOB_STATE_REQUEUED:
      return JobPhase::kStopped;
    default:
      return JobPhase::kUnrecognized;
  }
}

bool HasStarted(v1::JobState state) { return PhaseOf(state) != JobPhase::kNotStarted; }

bool IsEndingOrEnded(v1::JobState state) {
  return PhaseOf(state) == JobPhase::kEnding || HasEnded(state);
}

bool HasEnded(v1::JobState state) {
  return PhaseOf(state) == JobPhase::kEndingUnknown || HasKnownEnding(state);
}

bool HasKnownEnding(v1::JobState state) {
  return PhaseOf(state) == JobPhase::kCompleted || FailedOrWasStopped(state);
}

bool FailedOrWasStopped(v1::JobState state) {
  return PhaseOf(state) == JobPhase::kFailed || WasStopped(state);
}

bool WasStopped(v1::JobState state) {
  const JobPhase phase = PhaseOf(state);
  return phase == JobPhase::kStopped || phase == JobPhase::kUnrecognized;
}

}  // namespace jobtop
