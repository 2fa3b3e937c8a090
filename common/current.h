#pragma once

#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// Holds an object that a reload can replace. A pointer from get() keeps the object of that moment
// alive, whatever is set afterwards. Thread-safe.
template <typename T>
class Current {
 public:
  explicit Current(std::shared_ptr<T> value) : value_(std::move(value)) {}

  std::shared_ptr<T> get() const ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    return value_;
  }

  // The old object's destructor, if it runs here, runs outside the lock.
  void Set(std::shared_ptr<T> value) ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    value_.swap(value);
  }

 private:
  mutable absl::Mutex mutex_;
  std::shared_ptr<T> value_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
