#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace jobtop {

// An object that a reload can replace. Whoever has taken it keeps the one that they took.
// Thread-safe.
template <typename T>
class Current {
 public:
  explicit Current(std::shared_ptr<T> value) : value_(std::move(value)) {}

  std::shared_ptr<T> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  void Set(std::shared_ptr<T> value) {
    const std::lock_guard lock(mutex_);
    value_.swap(value);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<T> value_;
};

}  // namespace jobtop
