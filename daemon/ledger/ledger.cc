#include "daemon/ledger/ledger.h"

#include <algorithm>
#include <chrono>

namespace jobtop {

Ledger::Requests Ledger::TakeRequests() {
  const std::lock_guard lock(mutex_);
  if (requests_taken_ != requests_made_) has_requests_.Clear();
  requests_taken_ = requests_made_;
  return std::exchange(requests_, {});
}

void Ledger::Publish(std::vector<SharedPart> parts, bool is_tick) {
  const std::lock_guard lock(mutex_);
  open_parts_.clear();
  for (SharedPart& record : parts) {
    if (record->part.closed()) {
      closed_parts_.push_back(std::move(record));
      ++progress_.closings;
    } else {
      open_parts_.push_back(std::move(record));
    }
  }
  for (; closed_parts_.size() > kMaxClosedParts; closed_parts_.pop_front()) {
    complete_since_time_ = std::max(complete_since_time_, closed_parts_.front()->part.end_time());
  }
  if (is_tick) ++progress_.ticks;
  requests_answered_ = requests_taken_;
  published_.notify_all();
}

std::vector<SharedPart> Ledger::Find(const std::function<bool(const v1::Part&)>& wanted,
                                     bool include_closed) const {
  std::vector<SharedPart> found;
  const auto is_wanted = [&wanted](const SharedPart& record) { return wanted(record->part); };
  {
    const std::lock_guard lock(mutex_);
    std::ranges::copy_if(open_parts_, std::back_inserter(found), is_wanted);
    if (include_closed) std::ranges::copy_if(closed_parts_, std::back_inserter(found), is_wanted);
  }
  std::ranges::sort(found, {}, [](const SharedPart& record) { return record->part.sequence(); });
  return found;
}

double Ledger::complete_since_time() const {
  const std::lock_guard lock(mutex_);
  return complete_since_time_;
}

void Ledger::Refresh(const Requests& requests, double seconds) {
  std::unique_lock lock(mutex_);
  for (const auto& [sequence, with_processes] : requests) requests_[sequence] |= with_processes;
  const uint64_t ticket = ++requests_made_;
  has_requests_.Raise();
  published_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return closed_ || requests_answered_ >= ticket; });
}

Ledger::Progress Ledger::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

Ledger::Progress Ledger::AwaitProgress(Progress seen, double seconds) const {
  std::unique_lock lock(mutex_);
  published_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return closed_ || progress_ != seen; });
  return progress_;
}

void Ledger::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  published_.notify_all();
}

bool Ledger::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

}  // namespace jobtop
