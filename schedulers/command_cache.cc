#include "schedulers/command_cache.h"

#include "common/clock.h"

namespace jobtop {

CommandCache::Result CommandCache::Get(const std::string& key, double life_seconds,
                                       const std::function<Result()>& run) {
  constexpr double kFailureLifeSeconds = 10;
  {
    const absl::MutexLock lock(&mutex_);
    while (running_.contains(key)) finished_.Wait(&mutex_);
    std::erase_if(entries_,
                  [now = Uptime()](const auto& entry) { return entry.second.expiry_uptime < now; });
    if (const auto found = entries_.find(key); found != entries_.end()) return found->second.result;
    running_.insert(key);
  }
  Result result = run();
  const absl::MutexLock lock(&mutex_);
  running_.erase(key);
  entries_[key] = {.result = result,
                   .expiry_uptime = Uptime() + (result.ok() ? life_seconds : kFailureLifeSeconds)};
  finished_.SignalAll();
  return result;
}

}  // namespace jobtop
