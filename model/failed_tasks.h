// The tasks of arrays that have to be run again.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The tasks of one array that ended without completing. Every list of tasks ascends.
struct FailedTasks {
  // Tasks that ended in the same way.
  struct Group {
    v1::Facts ending;  // Only the state, the exit status and the signal.
    std::vector<uint32_t> tasks;
  };

  std::string array_id;
  const v1::Facts* facts = nullptr;  // Those of one of its tasks.
  std::vector<uint32_t> tasks;
  std::vector<Group> groups;            // The largest first.
  std::vector<uint32_t> unknown_tasks;  // Other tasks, whose exit status is not known.
  std::vector<std::string> directives;  // Each submits some of `tasks`. A scheduler words them.
};

// One entry for each array among `runs` that has such tasks. The result points into `runs`.
std::vector<FailedTasks> FindFailedTasks(const std::vector<const v1::Run*>& runs);

}  // namespace jobtop
