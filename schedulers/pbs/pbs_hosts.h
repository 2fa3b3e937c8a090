#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Reads `pbsnodes -a`, of PBS or Torque. A host that is only offline is up, since jobs may still
// run on it.
absl::StatusOr<std::vector<SchedulerHost>> ParsePbsNodes(absl::string_view output);

}  // namespace jobtop
