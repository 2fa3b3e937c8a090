#pragma once

#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/config.h"
#include "daemon/archive/archive.h"

namespace jobtop {

// Asks the scheduler about the archived runs whose nodes did not: jobs that were too brief for a
// query of their own, or whose first node was down. One query in each scheduler.query_interval
// covers all such jobs of the cluster. Thread-safe.
class FactsFiller {
 public:
  // `archive` must outlive the filler.
  FactsFiller(Archive& archive, Config::Scheduler config);
  ~FactsFiller();
  FactsFiller(const FactsFiller&) = delete;
  FactsFiller& operator=(const FactsFiller&) = delete;

  void Configure(Config::Scheduler config);

  // The outcome of the last query. OK if there has been none.
  absl::Status status() const;

 private:
  void KeepFilling() ABSL_LOCKS_EXCLUDED(mutex_);

  Archive& archive_;
  mutable absl::Mutex mutex_;
  Config::Scheduler config_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
