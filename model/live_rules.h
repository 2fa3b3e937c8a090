// The rules that the live view's warnings and the nodes' events share.
#pragma once

#include <optional>

#include "jobtop/v1/run.pb.h"
#include "model/trends.h"

namespace jobtop {

// Whether a job that keeps this many CPUs busy on a node, and reads and writes at this rate, does
// nothing there. `busy_cpus` should include what its owner runs outside every job.
bool IsIdleUse(double busy_cpus, double bytes_per_second);

// Whether the job may have a GPU on the node whose use is not known, and so may be working on it.
bool HasUnknownGpu(const v1::Run& run, const v1::RunNode& node);

// Returns the seconds until growing memory reaches `limit_bytes`, unless the job's time is up
// before that. `seconds_left` is empty for a job without a time limit.
std::optional<double> SecondsUntilOomKill(const std::optional<MemoryGrowth>& growth,
                                          uint64_t limit_bytes, std::optional<double> seconds_left);

}  // namespace jobtop
