#include "rpc/fair_gate.h"

#include <algorithm>

namespace jobtop {

std::shared_ptr<void> FairGate::Enter(const std::string& group) {
  const absl::MutexLock lock(&mutex_);
  if (free_places_ > 0) {
    --free_places_;
  } else {
    auto own = std::ranges::find(groups_, group, &Group::name);
    if (own == groups_.end()) own = groups_.insert(own, {.name = group});
    Waiter waiter;
    own->waiters.push_back(&waiter);
    if (++waiting_ > max_waiting_) {
      auto largest = std::ranges::max_element(
          groups_, {}, [](const Group& each) { return each.waiters.size(); });
      if (largest->waiters.size() == own->waiters.size()) largest = own;
      Decide(*largest->waiters.back(), /*is_admitted=*/false);
      largest->waiters.pop_back();
      if (largest->waiters.empty()) groups_.erase(largest);
    }
    while (!waiter.is_decided) waiter.decided.Wait(&mutex_);
    if (!waiter.is_admitted) return nullptr;
  }
  return {this, [](FairGate* gate) { gate->Leave(); }};
}

size_t FairGate::waiting() const {
  const absl::MutexLock lock(&mutex_);
  return waiting_;
}

void FairGate::Leave() {
  const absl::MutexLock lock(&mutex_);
  if (groups_.empty()) {
    ++free_places_;
    return;
  }
  std::deque<Waiter*>& waiters = groups_.front().waiters;
  Decide(*waiters.front(), /*is_admitted=*/true);
  waiters.pop_front();
  if (waiters.empty()) {
    groups_.pop_front();
  } else {
    groups_.splice(groups_.end(), groups_, groups_.begin());
  }
}

void FairGate::Decide(Waiter& waiter, bool is_admitted) {
  --waiting_;
  waiter.is_decided = true;
  waiter.is_admitted = is_admitted;
  waiter.decided.Signal();
}

}  // namespace jobtop
