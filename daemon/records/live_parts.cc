#include "daemon/records/live_parts.h"

#include <algorithm>
#include <utility>

#include "common/clock.h"

namespace jobtop {

bool LiveParts::has_waiting_callers() const {
  const absl::MutexLock lock(&mutex_);
  return requests_taken_ != requests_made_;
}

LiveParts::Requests LiveParts::TakeRequests() {
  const absl::MutexLock lock(&mutex_);
  if (requests_taken_ != requests_made_) has_requests_.Clear();
  requests_taken_ = requests_made_;
  return std::exchange(requests_, {});
}

void LiveParts::Publish(std::vector<SharedPart> changed, const std::vector<uint64_t>& closed,
                        bool is_tick) {
  const absl::MutexLock lock(&mutex_);
  // The swap leaves the old records to be freed outside the lock.
  for (SharedPart& record : changed) open_parts_[record->part.sequence()].swap(record);
  for (const uint64_t sequence : closed) open_parts_.erase(sequence);
  progress_.closings += closed.size();
  if (is_tick) ++progress_.ticks;
  requests_answered_ = requests_taken_;
}

std::vector<SharedPart> LiveParts::Find(const std::function<bool(const v1::Part&)>& wanted) const {
  std::vector<SharedPart> found;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [sequence, record] : open_parts_) {
    if (wanted(record->part)) found.push_back(record);
  }
  return found;
}

void LiveParts::Refresh(const Requests& requests, double seconds) {
  const absl::MutexLock lock(&mutex_);
  for (const auto& [sequence, viewing] : requests) requests_[sequence].Add(viewing);
  const uint64_t ticket = ++requests_made_;
  has_requests_.Raise();
  const auto is_answered = [this, ticket]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return closed_ || requests_answered_ >= ticket;
  };
  Clock::Real().Await(mutex_, absl::Condition(&is_answered), Uptime() + seconds);
}

LiveParts::Progress LiveParts::progress() const {
  const absl::MutexLock lock(&mutex_);
  return progress_;
}

LiveParts::Progress LiveParts::AwaitProgress(Progress seen, double seconds) const {
  constexpr double kSecondsBetweenWaits = 5;
  watched_until_ = Uptime() + seconds + kSecondsBetweenWaits;
  const absl::MutexLock lock(&mutex_);
  const auto has_moved = [this, seen]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return closed_ || progress_ != seen;
  };
  Clock::Real().Await(mutex_, absl::Condition(&has_moved), Uptime() + seconds);
  return progress_;
}

bool LiveParts::is_watched() const { return Uptime() < watched_until_; }

void LiveParts::Close() {
  const absl::MutexLock lock(&mutex_);
  closed_ = true;
}

bool LiveParts::closed() const {
  const absl::MutexLock lock(&mutex_);
  return closed_;
}

}  // namespace jobtop
