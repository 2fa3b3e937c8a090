// Events of the kernel's software clock, which leave the hardware counters to users.
#pragma once

#include "absl/status/statusor.h"
#include "common/posix.h"

namespace jobtop {

// Opens a disabled event that samples whatever runs on `cpu`. This takes CAP_PERFMON, or
// CAP_SYS_ADMIN on Debian's kernels, so the daemon has jobtop-probe call it.
absl::StatusOr<UniqueFd> OpenCpuClock(int cpu);

}  // namespace jobtop
