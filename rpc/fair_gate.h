#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace jobtop {

// Lets a few threads at a time do something, and makes the others wait. Each thread belongs to a
// group, and the groups take turns, so that a large group delays a small one very little.
// Thread-safe.
class FairGate {
 public:
  FairGate(size_t places, size_t max_waiting) : free_places_(places), max_waiting_(max_waiting) {}

  // Waits for a place, and holds it until the result is dropped, which must happen before the gate
  // is destroyed. If too many threads wait, the newest of the largest group gets null.
  std::shared_ptr<void> Enter(const std::string& group) ABSL_LOCKS_EXCLUDED(mutex_);

  size_t waiting() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Waiter {
    absl::CondVar decided;
    bool is_decided = false;
    bool is_admitted = false;
  };
  struct Group {
    std::string name;
    std::deque<Waiter*> waiters;
  };

  void Leave() ABSL_LOCKS_EXCLUDED(mutex_);
  void Decide(Waiter& waiter, bool is_admitted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  size_t free_places_ ABSL_GUARDED_BY(mutex_);
  const size_t max_waiting_;
  size_t waiting_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<Group> groups_ ABSL_GUARDED_BY(mutex_);  // Those with waiters, in the order of turns.
};

}  // namespace jobtop
