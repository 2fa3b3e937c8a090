// Child processes for work that a job's files can crash or stall.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace jobtop {

// Replaces a worker's result. A worker publishes after each stage, so that a later one can fail.
using PublishResult = std::function<void(const std::string& result)>;

struct WorkerOutcome {
  enum class End { kFinished, kCrashed, kTimedOut };

  std::string result;  // What the worker last published.
  End end = End::kTimedOut;
};

// Runs `work` for each index below `count`, each in a process of its own, a few at a time. Returns
// at `deadline_uptime` at the latest, when the workers end themselves. The calling process must
// have only one thread.
std::vector<WorkerOutcome> RunWorkers(
    size_t count, double deadline_uptime,
    const std::function<void(size_t, const PublishResult&)>& work);

}  // namespace jobtop
