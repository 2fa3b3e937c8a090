#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/worker_pool.h"
#include "daemon/runtime/cpu_meter.h"

namespace jobtop {

// Performs reads that can block for ever, on behalf of calls, as GuardedReads does for the sampler.
// Each read names what it depends on, such as a mount. While one read is stuck, the others that
// depend on the same thing are skipped. Thread-safe.
template <typename Result>
class StallGuard {
 public:
  static constexpr size_t kMaxThreads = 64;
  static constexpr size_t kMaxThreadsOfUser = 4;

  struct Read {
    uint64_t dependency = 0;
    std::function<Result()> perform;  // This runs on a worker, and must own all that it touches.
  };

  struct Outcome {
    std::vector<std::optional<Result>> results;  // Empty for a read that stuck or was skipped.
    double cpu_seconds = 0;
  };

  // Performs `reads` in order, and returns after `seconds` at the latest.
  Outcome Run(uid_t user, std::vector<Read> reads, double seconds) {
    const auto batch = std::make_shared<Batch>();
    batch->user = user;
    batch->outcome.results.resize(reads.size());
    batch->reads = std::move(reads);
    const absl::MutexLock lock(&state_->mutex);
    const auto is_users = [user](const std::shared_ptr<Batch>& each) { return each->user == user; };
    if (batch->reads.empty() ||
        std::ranges::count_if(state_->batches, is_users) >= ptrdiff_t{kMaxThreadsOfUser} ||
        !pool_.TrySubmit([state = state_, batch] { Work(*state, batch); }))
      return std::move(batch->outcome);
    state_->batches.push_back(batch);
    Clock::Real().Await(state_->mutex, absl::Condition(&batch->is_over), Uptime() + seconds);
    batch->is_over = true;
    return std::move(batch->outcome);
  }

 private:
  // The state's mutex guards all of a batch but its reads, which never change.
  struct Batch {
    uid_t user = 0;
    std::vector<Read> reads;
    Outcome outcome;
    std::optional<uint64_t> dependency;  // That of the read that is running.
    bool is_over = false;                // All reads are done, or the caller has stopped waiting.
  };

  struct State {
    absl::Mutex mutex;
    std::list<std::shared_ptr<Batch>> batches ABSL_GUARDED_BY(mutex);  // Each has a worker.
  };

  static void Work(State& state, const std::shared_ptr<Batch>& batch) {
    const double cpu_seconds = ThreadCpuSeconds();
    const absl::MutexLock lock(&state.mutex);
    for (size_t i = 0; i < batch->reads.size() && !batch->is_over; ++i) {
      const Read& read = batch->reads[i];
      const auto is_stuck_on_it = [&read](const std::shared_ptr<Batch>& other) {
        return other->is_over && other->dependency == read.dependency;
      };
      if (std::ranges::any_of(state.batches, is_stuck_on_it)) continue;
      batch->dependency = read.dependency;
      state.mutex.Unlock();
      Result result = read.perform();
      const double spent = ThreadCpuSeconds() - cpu_seconds;
      state.mutex.Lock();
      if (batch->is_over) break;
      batch->outcome.results[i].emplace(std::move(result));
      batch->outcome.cpu_seconds = spent;
    }
    batch->is_over = true;
    state.batches.remove(batch);
  }

  const std::shared_ptr<State> state_ = std::make_shared<State>();
  WorkerPool pool_{kMaxThreads};
};

}  // namespace jobtop
