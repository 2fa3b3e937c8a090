#include "daemon/runtime/guarded_reads.h"

#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace jobtop {

// The reads of one call of Run. Workers share it, since a stuck one outlives that call.
class GuardedReads::Batch {
 public:
  explicit Batch(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  // Performs reads on a worker, until none is left or this worker's read has been left behind.
  void Work() ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits while the worker makes progress. Returns true once every read is dealt with, and false
  // if some remain because a read has stuck and was left behind.
  bool AwaitWorker() ABSL_LOCKS_EXCLUDED(mutex_);

  void SkipRemaining() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool IsDone() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return next_ == entries_.size() && awaited_ == nullptr;
  }

  absl::Mutex mutex_;
  // A condition variable is cheaper here than Mutex::Await, which would test its condition after
  // every read.
  absl::CondVar finished_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // The entries before this one have been started or skipped.
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  // The entry that is being performed, unless it was left behind.
  Entry* awaited_ ABSL_GUARDED_BY(mutex_) = nullptr;
};

void GuardedReads::Batch::Work() {
  const absl::MutexLock lock(&mutex_);
  while (next_ < entries_.size()) {
    Entry& entry = entries_[next_++];
    const std::shared_ptr<Read> read = std::move(entry.read);
    if (*entry.stuck >= kMaxStuckReadsOfJob) {
      read->stage_ = Read::Stage::kIdle;
      continue;
    }
    read->stage_ = Read::Stage::kRunning;
    awaited_ = &entry;
    mutex_.Unlock();
    read->Perform();
    mutex_.Lock();
    read->stage_ = Read::Stage::kDone;
    if (entry.counted_as_stuck) {
      --*entry.stuck;
      return;  // Another worker has taken over the batch.
    }
    awaited_ = nullptr;
  }
  finished_.Signal();
}

bool GuardedReads::Batch::AwaitWorker() {
  // A read is stuck if two checks in a row find it running. Abseil times the wait by the wall
  // clock, so a step back of that clock delays a check, but not the end of a batch that finishes.
  constexpr absl::Duration kCheckInterval = absl::Milliseconds(50);
  const absl::MutexLock lock(&mutex_);
  for (const Entry* before = nullptr;; before = awaited_) {
    const absl::Time deadline = absl::Now() + kCheckInterval;
    bool timed_out = false;
    while (!IsDone() && !timed_out) timed_out = finished_.WaitWithDeadline(&mutex_, deadline);
    if (IsDone()) return true;
    if (before != nullptr && before == awaited_) break;
  }
  CountIncident(Incident::kStalledRead);
  ++*awaited_->stuck;
  std::exchange(awaited_, nullptr)->counted_as_stuck = true;
  return IsDone();
}

void GuardedReads::Batch::SkipRemaining() {
  const absl::MutexLock lock(&mutex_);
  for (; next_ < entries_.size(); ++next_)
    std::exchange(entries_[next_].read, nullptr)->stage_ = Read::Stage::kIdle;
}

void GuardedReads::Add(std::shared_ptr<Read> read, const StuckCount& stuck) {
  if (*stuck >= kMaxStuckReadsOfJob) return;
  read->stage_ = Read::Stage::kQueued;
  added_.push_back({.read = std::move(read), .stuck = stuck});
}

void GuardedReads::Run() {
  constexpr int kMaxStalls = 3;
  if (added_.empty()) return;
  const auto batch = std::make_shared<Batch>(std::exchange(added_, {}));
  const auto work = [batch, name = name_] {
    std::optional<Timed> timed;
    if (name) timed.emplace(*name);
    batch->Work();
  };
  for (int stalls = 0; stalls < kMaxStalls && pool_.TrySubmit(work); ++stalls) {
    if (batch->AwaitWorker()) return;
  }
  batch->SkipRemaining();
}

}  // namespace jobtop
