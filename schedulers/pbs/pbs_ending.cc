#include "schedulers/pbs/pbs_ending.h"

#include <csignal>

#include "absl/strings/match.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

// These are the JOB_EXEC_ values of OpenPBS's src/include/job.h. Torque shares only the first.
constexpr int kRetry = -3;
constexpr int kRerun = -11;
constexpr int kOtherNodeFailed = -14;
constexpr int kRestartFromCheckpoint = -15;
constexpr int kRerunAfterHookFailed = -16;
constexpr int kRerunByHook = -18;
constexpr int kFirstNodeFailed = -20;
constexpr int kOverVirtualMemory = -26;
constexpr int kOverMemory = -27;
constexpr int kOverWallTime = -29;

constexpr int kTorqueOverMemory = -10;
constexpr int kTorqueOverWallTime = -11;

constexpr int kSignalled = 256;

// Returns the state for an exit status with which the scheduler says why it ended the job.
std::optional<v1::JobState> StateOfSchedulerStatus(int status, bool is_torque) {
  if (status == kOverWallTime || (is_torque && status == kTorqueOverWallTime))
    return v1::JOB_STATE_TIMEOUT;
  if (status == kOverMemory || status == kOverVirtualMemory ||
      (is_torque && status == kTorqueOverMemory))
    return v1::JOB_STATE_OUT_OF_MEMORY;
  if (!is_torque && (status == kOtherNodeFailed || status == kFirstNodeFailed))
    return v1::JOB_STATE_NODE_FAIL;
  return std::nullopt;
}

}  // namespace

void SetPbsOutcome(const PbsEnding& ending, v1::Facts& facts) {
  const int status = ending.exit_status.value_or(0);
  if (const std::optional<v1::JobState> end_state =
          StateOfSchedulerStatus(status, ending.is_torque))
    return facts.set_state(*end_state);
  if (ending.was_rerun) return facts.set_state(v1::JOB_STATE_REQUEUED);
  if (ending.was_deleted) return facts.set_state(v1::JOB_STATE_CANCELLED);
  if (!ending.exit_status) return facts.set_state(v1::JOB_STATE_ENDED);
  // A kill by the memory cgroup has no status of its own.
  if (status != 0 && (absl::StrContains(ending.cgroup_messages, "Cgroup mem limit exceeded") ||
                      absl::StrContains(ending.cgroup_messages, "Cgroup memsw limit exceeded")))
    return facts.set_state(v1::JOB_STATE_OUT_OF_MEMORY);
  if (status == kSignalled + SIGTERM || status == kSignalled + SIGKILL)
    return facts.set_state(v1::JOB_STATE_CANCELLED);
  if (status < 0) return facts.set_state(v1::JOB_STATE_FAILED);
  SetOutcome(status > kSignalled ? status & 0x7f : WaitStatusOfShell(status), facts);
}

bool RequestsRerun(int exit_status, bool is_torque) {
  if (exit_status == kRetry) return true;
  return !is_torque && (exit_status == kRerun || exit_status == kRestartFromCheckpoint ||
                        exit_status == kRerunAfterHookFailed || exit_status == kRerunByHook);
}

}  // namespace jobtop
