// How jobtopd asks jobtop-probe for what takes more privilege than the daemon has.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/posix.h"

namespace jobtop {

// Returns what OpenCpuClock gives for each of `cpus`, in order. It usually takes a tenth of a
// second, and blocks for a few seconds at most. An error says why, in words for the doctor.
absl::StatusOr<std::vector<UniqueFd>> AskProbeForClocks(const std::vector<int>& cpus);

}  // namespace jobtop
