#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace jobtop {

// Runs tasks, which may block for ever, on a bounded number of threads. Threads start on demand and
// end when they have been idle for a while. Thread-safe.
//
// The destructor does not wait for running tasks, so a task must own all that it touches.
class WorkerPool {
 public:
  explicit WorkerPool(size_t max_threads);
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // Starts `task` now, or returns false if every thread is busy. Nothing is ever queued.
  bool TrySubmit(std::function<void()> task);

 private:
  struct State;
  static void Work(const std::shared_ptr<State>& state);

  const size_t max_threads_;
  const std::shared_ptr<State> state_;
};

}  // namespace jobtop
