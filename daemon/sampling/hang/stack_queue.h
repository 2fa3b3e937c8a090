#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "common/worker_pool.h"
#include "daemon/records/live_parts.h"
#include "daemon/stacks/take_stacks.h"

namespace jobtop {

// Takes the stacks that nobody has asked for, of one job at a time and on a thread of its own.
// Thread-safe.
class StackQueue {
 public:
  using Taker = std::function<absl::StatusOr<TakenStacks>(const PartRecord&)>;

  struct Order {
    SharedPart record;
    std::atomic<bool> is_done = false;  // Until this is set, only the queue may use `taken`.
    absl::StatusOr<TakenStacks> taken;
  };

  explicit StackQueue(Taker take);

  // Returns at once. An order that the caller has let go of is not carried out. Urgent orders come
  // before the others.
  std::shared_ptr<Order> Add(SharedPart record, bool is_urgent);

  // Whether so many orders wait that another would be stale by its turn.
  bool is_crowded() const;

 private:
  struct State;
  static void Work(const std::shared_ptr<State>& state);

  const std::shared_ptr<State> state_;
  WorkerPool pool_{2};  // One thread works, and the one before it may not have ended yet.
};

}  // namespace jobtop
