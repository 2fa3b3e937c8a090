#include "daemon/runtime/guarded_reads.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace jobtop {

struct GuardedReads::Batch {
  std::mutex mutex;
  std::condition_variable finished;
  std::vector<Entry> entries;
  size_t next = 0;           // The entries before this one have been started or skipped.
  Entry* awaited = nullptr;  // The one that is being performed, unless it was left behind.

  bool done() const { return next == entries.size() && awaited == nullptr; }
};

void GuardedReads::Add(std::shared_ptr<Read> read, const StuckCount& stuck) {
  if (*stuck >= kMaxStuckReadsOfJob) return;
  read->stage_ = Read::Stage::kQueued;
  added_.push_back({.read = std::move(read), .stuck = stuck});
}

void GuardedReads::Work(Batch& batch) {
  std::unique_lock lock(batch.mutex);
  while (batch.next < batch.entries.size()) {
    Entry& entry = batch.entries[batch.next++];
    const std::shared_ptr<Read> read = std::move(entry.read);
    if (*entry.stuck >= kMaxStuckReadsOfJob) {
      read->stage_ = Read::Stage::kIdle;
      continue;
    }
    read->stage_ = Read::Stage::kRunning;
    batch.awaited = &entry;
    lock.unlock();
    read->Perform();
    lock.lock();
    read->stage_ = Read::Stage::kDone;
    if (entry.counted_as_stuck) {
      --*entry.stuck;
      return;  // Another thread has taken over.
    }
    batch.awaited = nullptr;
  }
  batch.finished.notify_one();
}

void GuardedReads::Run() {
  constexpr std::chrono::milliseconds kPatience(50);
  constexpr int kMaxStalls = 3;
  if (added_.empty()) return;
  const auto batch = std::make_shared<Batch>();
  batch->entries = std::exchange(added_, {});

  const auto work = [batch, name = name_] {
    std::optional<Timed> timed;
    if (name) timed.emplace(*name);
    Work(*batch);
  };
  std::unique_lock lock(batch->mutex);
  for (int stalls = 0; stalls < kMaxStalls && !batch->done(); ++stalls) {
    if (!pool_.TrySubmit(work)) break;
    for (const Entry* before = nullptr;
         !batch->finished.wait_for(lock, kPatience, [&batch] { return batch->done(); });
         before = batch->awaited) {
      if (before == nullptr || before != batch->awaited) continue;
      CountIncident(Incident::kStalledRead);
      ++*batch->awaited->stuck;
      std::exchange(batch->awaited, nullptr)->counted_as_stuck = true;
      break;
    }
  }
  for (; batch->next < batch->entries.size(); ++batch->next) {
    std::exchange(batch->entries[batch->next].read, nullptr)->stage_ = Read::Stage::kIdle;
  }
}

}  // namespace jobtop
