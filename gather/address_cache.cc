#include "gather/address_cache.h"

namespace jobtop {

void AddressCache::Renew(const Scheduler& scheduler, const Wanted& hosts) {
  std::vector<std::string> stale;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [host, start_time] : hosts) {
    const auto known = entries_.find(host);
    if (known == entries_.end() || known->second.newest_start_time < start_time)
      stale.push_back(host);
  }
  if (stale.empty()) return;
  mutex_.Unlock();
  const absl::StatusOr<std::map<std::string, std::string>> found = scheduler.FindAddresses(stale);
  mutex_.Lock();
  if (!found.ok()) return;
  for (const std::string& host : stale) {
    const auto address = found->find(host);
    entries_[host] = {.address = address == found->end() ? host : address->second,
                      .newest_start_time = hosts.at(host)};
  }
}

std::string AddressCache::AddressOf(const std::string& host) const {
  const absl::MutexLock lock(&mutex_);
  const auto known = entries_.find(host);
  return known == entries_.end() ? host : known->second.address;
}

}  // namespace jobtop
