#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "jobtop/probe/probe.pb.h"

namespace jobtop {

// Returns a serialized probe::Reply with the stacks of the request's processes, within 3.5 s.
//
// First one worker for each process copies its registers and stacks, becomes its owner, and unwinds
// them. Then one worker for each module, also as the owner, names the places that were found in it.
// The calling process stays privileged, so it parses neither the owner's files nor what comes from
// the workers.
absl::StatusOr<std::string> TakeJobStacks(const probe::Request& request);

}  // namespace jobtop
