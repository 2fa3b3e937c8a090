// Keeps reads that a job can stall from stalling the daemon. For example, /proc/PID/cmdline waits
// for the process's mmap_lock (fs/proc/base.c), which a fault on a dead file server can hold.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/instruments.h"
#include "common/worker_pool.h"

namespace jobtop {

// How many of one job's reads of one kind are stuck. The count keeps a job from taking every
// thread.
using StuckCount = std::shared_ptr<std::atomic<int>>;

// Runs batches of reads on other threads, and waits only while they make progress. Only one thread
// may call it.
class GuardedReads {
 public:
  static constexpr int kMaxStuckReadsOfJob = 2;
  // A dead file server can stall every job of a large node, and a stuck thread costs only a little
  // memory. Threads start on demand, so there is normally one.
  static constexpr size_t kMaxThreads = 1024;

  // One read, with room for its result. A subclass implements Perform, which runs on a worker and
  // must own all that it touches.
  class Read {
   public:
    virtual ~Read() = default;

    // While a read is busy, all its other members belong to the worker.
    bool busy() const { return stage_ == Stage::kQueued || stage_ == Stage::kRunning; }

    // Returns true once for each time that the read has been performed, however late it finished.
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

  // If `name` is given, each batch is timed under it.
  explicit GuardedReads(std::optional<OperationName> name = std::nullopt) : name_(name) {}

  // Adds `read`, which must not be busy, to the next batch. Does nothing if `stuck` shows that the
  // job has too many stuck reads already.
  void Add(std::shared_ptr<Read> read, const StuckCount& stuck);

  // Performs the reads that were added, and those with one StuckCount in order. A read that sticks
  // is left behind, and the other reads of its job may be skipped. However many stick, Run returns
  // within about half a second of the first.
  void Run();

 private:
  // The reads that share a StuckCount. One worker at a time performs them.
  struct Lane {
    StuckCount stuck;
    std::vector<std::shared_ptr<Read>> reads;
    size_t next = 0;  // The reads before this one have been started or skipped.
  };
  class Batch;

  const std::optional<OperationName> name_;
  const StuckCount all_stuck_ = std::make_shared<std::atomic<int>>(0);
  std::vector<Lane> lanes_;
  absl::flat_hash_map<const void*, size_t> lane_of_count_;
  WorkerPool pool_{kMaxThreads};
};

}  // namespace jobtop
