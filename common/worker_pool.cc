#include "common/worker_pool.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace jobtop {

struct WorkerPool::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> handed_over;  // Each has a thread on its way to it.
  size_t threads = 0;
  size_t unfinished = 0;
  bool closed = false;
};

WorkerPool::WorkerPool(size_t max_threads)
    : max_threads_(max_threads), state_(std::make_shared<State>()) {}

WorkerPool::~WorkerPool() {
  const std::lock_guard lock(state_->mutex);
  state_->closed = true;
  state_->changed.notify_all();
}

bool WorkerPool::TrySubmit(std::function<void()> task) {
  std::unique_lock lock(state_->mutex);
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
  state_->handed_over.push_back(std::move(task));
  lock.unlock();
  state_->changed.notify_one();
  return true;
}

void WorkerPool::Work(const std::shared_ptr<State>& state) {
  constexpr std::chrono::seconds kIdleLife(60);
  std::unique_lock lock(state->mutex);
  while (true) {
    state->changed.wait_for(lock, kIdleLife,
                            [&state] { return state->closed || !state->handed_over.empty(); });
    if (state->handed_over.empty()) break;
    std::function<void()> task = std::move(state->handed_over.front());
    state->handed_over.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --state->unfinished;
  }
  --state->threads;
}

}  // namespace jobtop
