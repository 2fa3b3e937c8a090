// How a run of a PBS or Torque job ended, as qstat, the accounting log or the hook tells it.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

struct PbsEnding {
  // A negative status is the scheduler's own code for why the job ended. For a signal, the status
  // is 256 plus the signal's number.
  std::optional<int> exit_status;
  bool is_torque = false;  // Torque's negative codes differ from PBS's.
  // Somebody ran qdel. The status alone can look like the script's own failure.
  bool was_deleted = false;
  bool was_rerun = false;             // The server has put the job back in its queue.
  absl::string_view cgroup_messages;  // What pbs_cgroups wrote in resources_used.diag_messages.
};

// Sets the state, and the exit code or signal of a script that ended by itself.
void SetPbsOutcome(const PbsEnding& ending, v1::Facts& facts);

// Returns whether a node asks, with this exit status, that the job run again.
bool RequestsRerun(int exit_status, bool is_torque);

}  // namespace jobtop
