#include "common/worker_pool.h"

#include <deque>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace jobtop {

struct WorkerPool::State {
  absl::Mutex mutex;
  // A condition variable wakes one idle thread for a task, where Await() could wake several.
  absl::CondVar changed;
  // Tasks that have not started. Each has a thread on its way to it.
  std::deque<std::function<void()>> submitted ABSL_GUARDED_BY(mutex);
  size_t threads ABSL_GUARDED_BY(mutex) = 0;
  size_t unfinished ABSL_GUARDED_BY(mutex) = 0;
  bool closed ABSL_GUARDED_BY(mutex) = false;
};

WorkerPool::WorkerPool(size_t max_threads)
    : max_threads_(max_threads), state_(std::make_shared<State>()) {}

WorkerPool::~WorkerPool() {
  const absl::MutexLock lock(&state_->mutex);
  state_->closed = true;
  state_->changed.SignalAll();
}

bool WorkerPool::TrySubmit(std::function<void()> task) {
  {
    const absl::MutexLock lock(&state_->mutex);
    if (state_->unfinished == max_threads_) return false;
    if (state_->unfinished == state_->threads) {
      try {
        std::thread(Work, state_).detach();
      } catch (const std::system_error&) {
        return false;  // The system is out of threads.
      }
      ++state_->threads;
    }
    ++state_->unfinished;
    state_->submitted.push_back(std::move(task));
  }
  // With the mutex still held, the woken thread would only sleep again.
  state_->changed.Signal();
  return true;
}

void WorkerPool::Work(const std::shared_ptr<State>& state) {
  constexpr absl::Duration kIdleLife = absl::Seconds(60);
  const absl::MutexLock lock(&state->mutex);
  while (true) {
    bool timed_out = false;
    while (state->submitted.empty() && !state->closed && !timed_out)
      timed_out = state->changed.WaitWithTimeout(&state->mutex, kIdleLife);
    if (state->submitted.empty()) break;
    std::function<void()> task = std::move(state->submitted.front());
    state->submitted.pop_front();
    state->mutex.Unlock();
    task();
    task = nullptr;  // The destructors of what the task owns may block too.
    state->mutex.Lock();
    --state->unfinished;
  }
  --state->threads;
}

}  // namespace jobtop
