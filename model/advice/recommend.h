// Advice for several runs together. Directives are left empty, for a scheduler to word.
#pragma once

#include <vector>

#include "common/config.h"
#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/advice/needs.h"

namespace jobtop {

// One request that fits each of several runs.
struct Recommendation {
  Ask ask;
  v1::Advice advice;                // Its change holds what differs from any of their requests.
  const v1::Facts* form = nullptr;  // The run in whose form it is written.
};

// `runs` must not be empty. Nothing shrinks while `some_wait` to start.
Recommendation Recommend(const std::vector<const v1::Run*>& runs, bool some_wait,
                         const Config& config);

}  // namespace jobtop
