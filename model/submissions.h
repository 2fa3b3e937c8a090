// Tells apart jobs that have had the same id. A scheduler uses an id again once its counter has
// wrapped or been reset, and two schedulers on one cluster count separately.
#pragma once

#include <cstddef>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Where the time of a submission is not known, attempts that lie further apart are two jobs.
inline constexpr double kLongestWaitSeconds = 30 * 86400;

// Sorts attempts that answer to one id by the submission that they came from: a job with its
// requeues, or an array with its tasks. Each list holds indices into `attempts`, and the list with
// the latest submission comes first. Attempts need not have started.
std::vector<std::vector<size_t>> GroupBySubmission(const std::vector<const v1::Facts*>& attempts);

}  // namespace jobtop
