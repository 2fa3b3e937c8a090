#pragma once

#include <optional>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/config.h"
#include "daemon/archive/archive.h"

namespace jobtop {

// Asks the scheduler about the archived runs whose nodes did not: jobs that were too brief for a
// query of their own, or whose first node was down. One query in each scheduler.query_interval
// covers all such jobs of a cluster. Thread-safe.
class FactsFiller {
 public:
  // `archive` must outlive the filler.
  FactsFiller(Archive& archive, Config config);
  ~FactsFiller();
  FactsFiller(const FactsFiller&) = delete;
  FactsFiller& operator=(const FactsFiller&) = delete;

  void Configure(Config config);

  // The outcome of the last query. OK if there has been none.
  absl::Status status() const;

 private:
  void KeepFilling() ABSL_LOCKS_EXCLUDED(mutex_);

  // Both return the outcome of their queries, or nothing if no scheduler was asked.
  std::optional<absl::Status> Fill(const Config& config);
  std::optional<absl::Status> FillCluster(ClusterId cluster, Config::Scheduler config);

  Archive& archive_;
  mutable absl::Mutex mutex_;
  Config config_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
