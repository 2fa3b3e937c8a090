// Finds the tasks of job arrays that have to be run again.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "model/run_reader.h"

namespace jobtop {

// The tasks of one array that ended without completing. Every list of task numbers is in ascending
// order.
struct FailedTasks {
  // A group of tasks that ended in the same way.
  struct Group {
    v1::Facts ending;  // Only the state, the exit status and the signal are set.
    std::vector<uint32_t> tasks;
  };

  std::string array_id;
  size_t example = 0;  // The index of one of the array's tasks among the runs.
  // More tasks were cancelled before they started, and the scheduler does not say which.
  bool lacks_cancelled_tasks = false;
  std::vector<uint32_t> tasks;
  std::vector<Group> groups;            // The largest group comes first.
  std::vector<uint32_t> unknown_tasks;  // Other tasks, whose exit status is not known.
  // Lines from the scheduler that each submit some of `tasks`.
  std::vector<std::string> directives;
};

// Returns one entry for each array among `runs` that has failed tasks. Its directives are left
// empty. `cancelled_ids` name the tasks that were cancelled before they started, and so have no
// run.
std::vector<FailedTasks> FindFailedTasks(const RunReader& runs,
                                         const std::vector<std::string>& cancelled_ids);

}  // namespace jobtop
