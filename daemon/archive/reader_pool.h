#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/archive/engines/engine.h"

namespace jobtop {

// A bounded number of connections for reading, which stay open between calls. Thread-safe.
class ReaderPool {
 public:
  // `engine` must outlive the pool.
  ReaderPool(const Engine& engine, int size) : engine_(engine), free_(size) {}

  // Runs `work` on one snapshot of the database. If a kept connection turns out to have been lost,
  // `work` runs again on a new one. Returns ResourceExhausted if no connection comes free in time.
  absl::Status Read(const std::function<absl::Status(Database&)>& work);

 private:
  const Engine& engine_;
  absl::Mutex mutex_;
  int free_ ABSL_GUARDED_BY(mutex_);  // How many more readers may start.
  std::vector<std::unique_ptr<Database>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
