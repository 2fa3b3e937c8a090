#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/subprocess.h"

namespace jobtop {

// Keeps the results of a scheduler's commands for a while. Thread-safe.
class CommandCache {
 public:
  using Result = absl::StatusOr<CommandResult>;

  // Returns the result that is stored under `key`, or else calls `run` and stores its result for
  // `life_seconds`. Callers with the same key wait for one call of `run`, and other keys are not
  // held up. A failure is stored only briefly, but long enough that the tasks of an array do not
  // each wait for it again.
  Result Get(const std::string& key, double life_seconds, const std::function<Result()>& run)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Entry {
    Result result;
    double expiry_uptime = 0;
  };

  absl::Mutex mutex_;
  absl::CondVar finished_;
  std::set<std::string> running_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
