#include "gather/address_book.h"

namespace jobtop {

void AddressBook::Renew(const Scheduler& scheduler, const Wanted& hosts) {
  std::vector<std::string> stale;
  std::unique_lock lock(mutex_);
  for (const auto& [host, start_time] : hosts) {
    const auto known = entries_.find(host);
    if (known == entries_.end() || known->second.newest_start_time < start_time)
      stale.push_back(host);
  }
  if (stale.empty()) return;
  lock.unlock();
  const absl::StatusOr<std::map<std::string, std::string>> found = scheduler.FindAddresses(stale);
  if (!found.ok()) return;
  lock.lock();
  for (const std::string& host : stale) {
    const auto address = found->find(host);
    entries_[host] = {.address = address == found->end() ? host : address->second,
                      .newest_start_time = hosts.at(host)};
  }
}

std::string AddressBook::AddressOf(const std::string& host) const {
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(host);
  return known == entries_.end() ? host : known->second.address;
}

}  // namespace jobtop
