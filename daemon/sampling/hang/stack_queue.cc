#include "daemon/sampling/hang/stack_queue.h"

#include <deque>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

struct StackQueue::State {
  Taker take;
  absl::Mutex mutex;
  std::deque<std::weak_ptr<Order>> orders ABSL_GUARDED_BY(mutex);
  bool has_worker ABSL_GUARDED_BY(mutex) = false;
};

StackQueue::StackQueue(Taker take) : state_(std::make_shared<State>()) {
  state_->take = std::move(take);
}

std::shared_ptr<StackQueue::Order> StackQueue::Add(SharedPart record, bool is_urgent) {
  auto order = std::make_shared<Order>();
  order->record = std::move(record);
  const absl::MutexLock lock(&state_->mutex);
  if (!state_->has_worker) state_->has_worker = pool_.TrySubmit(std::bind_front(Work, state_));
  if (state_->has_worker) {
    state_->orders.insert(is_urgent ? state_->orders.begin() : state_->orders.end(), order);
  } else {
    order->taken = absl::ResourceExhaustedError("there is no thread to take stacks");
    order->is_done = true;
  }
  return order;
}

bool StackQueue::is_crowded() const {
  constexpr size_t kMostWaitingOrders = 4;
  const absl::MutexLock lock(&state_->mutex);
  return state_->orders.size() >= kMostWaitingOrders;
}

void StackQueue::Work(const std::shared_ptr<State>& state) {
  const absl::MutexLock lock(&state->mutex);
  while (!state->orders.empty()) {
    const std::shared_ptr<Order> order = state->orders.front().lock();
    state->orders.pop_front();
    if (order == nullptr) continue;
    state->mutex.Unlock();
    order->taken = state->take(*order->record);
    order->is_done = true;
    state->mutex.Lock();
  }
  state->has_worker = false;
}

}  // namespace jobtop
