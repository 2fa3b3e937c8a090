// Reads that a job can stall, kept from stalling the daemon.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "common/instruments.h"
#include "common/worker_pool.h"

namespace jobtop {

// How many of one job's reads are stuck. It keeps a job from taking every thread.
using StuckCount = std::shared_ptr<std::atomic<int>>;

// Runs batches of reads on other threads, and waits only while they make progress. For one thread.
class GuardedReads {
 public:
  static constexpr int kMaxStuckReadsOfJob = 2;
  static constexpr size_t kMaxThreads = 12;

  // A read, with room for its result.
  class Read {
   public:
    virtual ~Read() = default;

    // While it is busy, all else in it belongs to another thread.
    bool busy() const { return stage_ == Stage::kQueued || stage_ == Stage::kRunning; }

    // True once for each time that it has run, however late.
    bool TakeResult() {
      Stage done = Stage::kDone;
      return stage_.compare_exchange_strong(done, Stage::kIdle);
    }

   private:
    friend class GuardedReads;
    enum class Stage { kIdle, kQueued, kRunning, kDone };

    virtual void Perform() = 0;

    std::atomic<Stage> stage_ = Stage::kIdle;
  };

  // With a name, each batch is timed under it.
  explicit GuardedReads(std::optional<OperationName> name = std::nullopt) : name_(name) {}

  // `read` must not be busy.
  void Add(std::shared_ptr<Read> read, const StuckCount& stuck);

  // Performs what was added, in order. A read that sticks is left behind, and the others of its job
  // may be skipped. However many stick, this returns within a few tenths of a second of the first.
  void Run();

 private:
  struct Entry {
    std::shared_ptr<Read> read;
    StuckCount stuck;
    bool counted_as_stuck = false;
  };
  class Batch;

  const std::optional<OperationName> name_;
  std::vector<Entry> added_;
  WorkerPool pool_{kMaxThreads};
};

}  // namespace jobtop
