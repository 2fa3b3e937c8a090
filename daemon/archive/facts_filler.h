#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/config.h"
#include "daemon/archive/archive.h"

namespace jobtop {

// Asks the scheduler about the archived runs whose nodes did not: jobs that were too brief for a
// query of their own, or whose first node was down. It asks about all of them at once, in each
// scheduler.query_interval, so that the whole cluster causes one such query. Thread-safe.
class FactsFiller {
 public:
  // `archive` must outlive it.
  FactsFiller(Archive& archive, Config::Scheduler config);
  ~FactsFiller();
  FactsFiller(const FactsFiller&) = delete;
  FactsFiller& operator=(const FactsFiller&) = delete;

  void Configure(Config::Scheduler config);

  // The outcome of the last query. OK if there has been none.
  absl::Status status() const;

 private:
  void KeepFilling();

  Archive& archive_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Config::Scheduler config_;
  absl::Status status_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace jobtop
