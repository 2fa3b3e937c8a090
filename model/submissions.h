// Tells apart jobs that have had the same id. A scheduler uses an id again once its counter has
// wrapped or been reset, and two schedulers on one cluster count separately.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// If the time of submission is not known, attempts that lie further apart than this are two jobs.
inline constexpr double kLongestWaitSeconds = 30 * 86400;

// The facts that tell an attempt from others. An outline takes a tenth of the memory of all the
// facts, so one can be kept for each task of a large array.
struct AttemptOutline {
  std::string scheduler;
  std::string job_id;
  std::string display_id;
  std::optional<uint32_t> uid;
  v1::JobState state = v1::JOB_STATE_UNSPECIFIED;
  uint32_t restarts = 0;
  std::optional<double> submit_time;
  std::optional<double> start_time;
  std::optional<double> end_time;
};

AttemptOutline OutlineOf(const v1::Facts& facts);

// Groups attempts that have one id by the submission from which they came: a job with its requeues,
// or an array with its tasks. Each group holds indices into `attempts`, and the group of the latest
// submission comes first. The attempts need not have started.
std::vector<std::vector<size_t>> GroupBySubmission(const std::vector<const v1::Facts*>& attempts);
std::vector<std::vector<size_t>> GroupOutlines(const std::vector<const AttemptOutline*>& attempts);

}  // namespace jobtop
