#pragma once

#include <grpc/support/log.h>

#include "absl/synchronization/mutex.h"
#include "common/posix.h"

namespace jobtop {

// Process-wide settings, to be made before gRPC is first used.
inline void PrepareGrpc() {
  // Debian's Abseil looks for deadlocks at every lock, which costs a fifth of a large fan-out.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Every failure is reported through its call. gRPC's own lines would let any peer fill the log.
  if (Environment("GRPC_VERBOSITY").empty()) gpr_set_log_function([](gpr_log_func_args*) {});
}

}  // namespace jobtop
