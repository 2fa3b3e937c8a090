// How jobtopd asks jobtop-probe for what takes more privilege than the daemon has.
//
// Each request gets a probe of its own. systemd starts it if jobtop-probe.socket is listening, and
// otherwise the daemon does, with its own privileges. These functions are thread-safe, and block
// for a few seconds at most. An error says why, in words for an administrator.
#pragma once

#include <sys/types.h>

#include <vector>

#include "absl/status/statusor.h"
#include "common/posix.h"
#include "jobtop/probe/probe.pb.h"

namespace jobtop {

// Returns what OpenCpuClock gives for each of `cpus`, in order.
absl::StatusOr<std::vector<UniqueFd>> AskProbeForClocks(const std::vector<int>& cpus);

// Returns a reply with one entry for each of `pids`, or fails after `seconds`.
absl::StatusOr<probe::Reply> AskProbeForStacks(uid_t owner, const std::vector<pid_t>& pids,
                                               double seconds);

}  // namespace jobtop
