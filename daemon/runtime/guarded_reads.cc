#include "daemon/runtime/guarded_reads.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/runtime/cpu_meter.h"

namespace jobtop {
namespace {

// Once many reads are stuck, the remaining threads are kept for the jobs that have none.
bool MayStartRead(const StuckCount& of_job, const StuckCount& of_all) {
  constexpr int kManyStuckReads = 128;
  return *of_job < (*of_all < kManyStuckReads ? GuardedReads::kMaxStuckReadsOfJob : 1);
}

}  // namespace

// The reads of one call of Run. Workers share it, since a stuck one outlives that call.
class GuardedReads::Batch {
 public:
  Batch(std::vector<Lane> lanes, StuckCount all_stuck)
      : all_stuck_(std::move(all_stuck)), lanes_(std::move(lanes)) {
    for (Lane& lane : lanes_) waiting_.push_back(&lane);
  }

  // Performs reads on a worker, until none is left or this worker's read has been left behind.
  void Work() ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits while the workers make progress. Returns true once every read is dealt with, and false
  // if some remain after a read has stuck and was left behind.
  bool AwaitWorkers() ABSL_LOCKS_EXCLUDED(mutex_);

  size_t CountWaitingLanes() ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    return waiting_.size();
  }

  bool HasWorkers() ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    return !workers_.empty();
  }

  // Leaves the running reads behind, and skips the others.
  void Abandon() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // The state of a worker that is performing a read. It lives on that worker's stack.
  struct Worker {
    Lane* lane = nullptr;
    bool was_checked = false;  // An earlier check found this same read running.
    bool is_left_behind = false;
  };

  void PerformLane(Worker& worker) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LeaveBehind(Worker& worker) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const StuckCount all_stuck_;

  // The last worker sets this when it finds no read left. A future's waits follow the steady clock,
  // unlike Abseil's, and need no further thread to wake up for each batch, unlike Clock::Await's.
  std::promise<void> finish_;
  const std::future<void> finished_ = finish_.get_future();

  absl::Mutex mutex_;
  std::vector<Lane> lanes_ ABSL_GUARDED_BY(mutex_);
  std::deque<Lane*> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<Worker*> workers_ ABSL_GUARDED_BY(mutex_);  // Without those that were left behind.
  bool is_finished_ ABSL_GUARDED_BY(mutex_) = false;
};

void GuardedReads::Batch::PerformLane(Worker& worker) {
  Lane& lane = *worker.lane;
  while (!worker.is_left_behind && lane.next < lane.reads.size()) {
    const std::shared_ptr<Read> read = std::move(lane.reads[lane.next++]);
    if (!MayStartRead(lane.stuck, all_stuck_)) {
      read->stage_ = Read::Stage::kIdle;
      continue;
    }
    read->stage_ = Read::Stage::kRunning;
    worker.was_checked = false;
    mutex_.Unlock();
    read->Perform();
    mutex_.Lock();
    read->stage_ = Read::Stage::kDone;
  }
}

void GuardedReads::Batch::Work() {
  const double cpu_seconds = ThreadCpuSeconds();
  const absl::MutexLock lock(&mutex_);
  Worker worker;
  workers_.push_back(&worker);
  while (!worker.is_left_behind && !waiting_.empty()) {
    worker.lane = waiting_.front();
    waiting_.pop_front();
    PerformLane(worker);
  }
  AddWorkerCpuSeconds(ThreadCpuSeconds() - cpu_seconds);
  if (worker.is_left_behind) {
    --*all_stuck_;
    --*worker.lane->stuck;
    return;
  }
  std::erase(workers_, &worker);
  if (workers_.empty() && !std::exchange(is_finished_, true)) finish_.set_value();
}

void GuardedReads::Batch::LeaveBehind(Worker& worker) {
  worker.is_left_behind = true;
  ++*all_stuck_;
  ++*worker.lane->stuck;
  if (worker.lane->next < worker.lane->reads.size()) waiting_.push_back(worker.lane);
}

bool GuardedReads::Batch::AwaitWorkers() {
  // A read is stuck if two checks in a row find it running.
  constexpr std::chrono::milliseconds kCheckInterval(50);
  while (finished_.wait_for(kCheckInterval) != std::future_status::ready) {
    const absl::MutexLock lock(&mutex_);
    for (Worker* worker : workers_) {
      if (std::exchange(worker->was_checked, true)) LeaveBehind(*worker);
    }
    const size_t stuck =
        std::erase_if(workers_, [](const Worker* worker) { return worker->is_left_behind; });
    if (stuck == 0) continue;
    CountIncident(Incident::kStalledRead, stuck);
    if (!waiting_.empty() || workers_.empty()) return waiting_.empty();
  }
  return true;
}

void GuardedReads::Batch::Abandon() {
  const absl::MutexLock lock(&mutex_);
  for (Worker* worker : std::exchange(workers_, {})) LeaveBehind(*worker);
  for (Lane* lane : std::exchange(waiting_, {})) {
    for (; lane->next < lane->reads.size(); ++lane->next)
      std::exchange(lane->reads[lane->next], nullptr)->stage_ = Read::Stage::kIdle;
  }
}

void GuardedReads::Add(std::shared_ptr<Read> read, const StuckCount& stuck) {
  if (!MayStartRead(stuck, all_stuck_)) return;
  read->stage_ = Read::Stage::kQueued;
  const auto [entry, is_new] = lane_of_count_.try_emplace(stuck.get(), lanes_.size());
  if (is_new) lanes_.push_back({.stuck = stuck});
  lanes_[entry->second].reads.push_back(std::move(read));
}

void GuardedReads::Run() {
  // Each stall brings in eight times as many workers, so that a job is read in the same batch even
  // if hundreds before it stick.
  constexpr int kMaxStalls = 5;
  constexpr size_t kGrowth = 8;
  if (lanes_.empty()) return;
  lane_of_count_.clear();
  const auto batch = std::make_shared<Batch>(std::exchange(lanes_, {}), all_stuck_);
  const auto work = [batch, name = name_] {
    std::optional<Timed> timed;
    if (name) timed.emplace(*name);
    batch->Work();
  };
  size_t wave = 1;
  for (int stalls = 0; stalls < kMaxStalls; ++stalls, wave *= kGrowth) {
    // Even with no lane waiting, one worker starts, and finishes the batch if no other is left.
    const size_t wanted = std::clamp<size_t>(batch->CountWaitingLanes(), 1, wave);
    size_t started = 0;
    while (started < wanted && pool_.TrySubmit(work)) ++started;
    if (started == 0 && !batch->HasWorkers()) break;
    if (batch->AwaitWorkers()) return;
  }
  batch->Abandon();
}

}  // namespace jobtop
