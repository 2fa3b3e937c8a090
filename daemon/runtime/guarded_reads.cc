#include "daemon/runtime/guarded_reads.h"

#include <chrono>
#include <future>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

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
  // The worker sets this when it finds no read left. A future's waits follow the steady clock,
  // unlike Abseil's, and need no further thread to wake up for each batch, unlike Clock::Await's.
  std::promise<void> finish_;
  const std::future<void> finished_ = finish_.get_future();

  absl::Mutex mutex_;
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
  finish_.set_value();
}

bool GuardedReads::Batch::AwaitWorker() {
  // A read is stuck if two checks in a row find it running.
  constexpr std::chrono::milliseconds kCheckInterval(50);
  const Entry* before = nullptr;
  while (finished_.wait_for(kCheckInterval) != std::future_status::ready) {
    const absl::MutexLock lock(&mutex_);
    if (std::exchange(before, awaited_) != awaited_ || awaited_ == nullptr) continue;
    CountIncident(Incident::kStalledRead);
    ++*awaited_->stuck;
    std::exchange(awaited_, nullptr)->counted_as_stuck = true;
    return next_ == entries_.size();
  }
  return true;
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
