// Recommends one request for several runs together, such as the tasks of an array. The advice has
// no directives yet; the jobs' scheduler adds those.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/config.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/request_plan.h"
#include "model/run_reader.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// A group of runs that a recommendation leaves out for the same reason.
struct LeftOutRuns {
  std::string reason;  // A name for programs, such as "failed_early".
  std::vector<std::string> job_ids;
};

// One request for several runs.
struct Recommendation {
  // This is empty if no request is suggested, and the advice then says why.
  std::optional<ResourceRequest> suggested;
  // The advice's change holds whatever differs from the request of any of the runs.
  v1::Advice advice;
  bool is_guess = false;  // True if a run was killed at a limit, so what it needs is not known.
  std::vector<LeftOutRuns> left_out;
  // The index of the run in whose form the request is written. Empty if there is no request.
  std::optional<size_t> example;

  size_t CountLeftOut() const;
};

struct RecommendOptions {
  bool some_wait = false;  // Other tasks have yet to start, so no smaller request is safe.
  // The runs come from a pipeline that retries failures, so a run that failed early does not keep
  // the request from shrinking.
  bool skip_early_failures = false;
};

// Returns a request that fits all of `runs`, which must not be empty.
Recommendation Recommend(const RunReader& runs, RecommendOptions options, const Config& config,
                         const SchedulerTraits& scheduler);

// Returns a recommendation that suggests no request. `reason` follows "because", so it starts in
// lower case, and it ends with a full stop.
Recommendation NoRecommendation(const std::string& reason);

}  // namespace jobtop
