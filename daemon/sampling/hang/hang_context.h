#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <optional>

#include "daemon/sampling/hang/stack_queue.h"

namespace jobtop {

// What the watches of all jobs on a node share.
struct HangContext {
  double hang_after_seconds = INFINITY;
  std::shared_ptr<StackQueue> stacks;  // If this is null, no job is watched.
  // If set, this returns when a job reaches its time limit, if the scheduler has said so.
  std::function<std::optional<double>(const v1::Part&)> find_limit_time;
};

}  // namespace jobtop
