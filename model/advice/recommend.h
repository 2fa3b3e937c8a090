// Advice for several runs together. Directives are left empty, for a scheduler to word.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/config.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/needs.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Runs that a recommendation is not based on, all for the same reason.
struct LeftOutRuns {
  std::string reason;  // A name for programs, such as "failed_early".
  std::vector<std::string> job_ids;
};

// One request for several runs.
struct Recommendation {
  std::optional<Ask> ask;  // Empty if no request is suggested. The advice then says why.
  v1::Advice advice;       // Its change holds what differs from any of their requests.
  bool is_guess = false;   // A run was killed at a limit, so its need is not known.
  std::vector<LeftOutRuns> left_out;
  const v1::Facts* form =
      nullptr;  // The run in whose form the request is written, if there is one.

  size_t CountLeftOut() const;
};

struct RecommendOptions {
  bool some_wait = false;  // Other tasks have yet to start, so nothing shrinks.
  // The runs come from a pipeline, which retries. So a run that failed early does not keep the
  // request from shrinking.
  bool skip_early_failures = false;
};

// The result points into `runs`, which must not be empty.
Recommendation Recommend(const std::vector<const v1::Run*>& runs, RecommendOptions options,
                         const Config& config, const SchedulerTraits& scheduler);

// A recommendation that suggests no request. `reason` is one or more sentences, and starts in lower
// case.
Recommendation NoRecommendation(const std::string& reason);

}  // namespace jobtop
