// Tells apart jobs that have had the same id. A scheduler uses an id again once its counter has
// wrapped or been reset, and two schedulers on one cluster count separately.
#pragma once

#include <cstddef>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// If the time of submission is not known, attempts that lie further apart than this are two jobs.
inline constexpr double kLongestWaitSeconds = 30 * 86400;

// Groups attempts that have one id by the submission from which they came: a job with its requeues,
// or an array with its tasks. Each group holds indices into `attempts`, and the group of the latest
// submission comes first. The attempts need not have started.
std::vector<std::vector<size_t>> GroupBySubmission(const std::vector<const v1::Facts*>& attempts);

}  // namespace jobtop
