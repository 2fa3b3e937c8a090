#include "daemon/server/access.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>

#include "common/clock.h"
#include "common/users.h"

namespace jobtop {
namespace {

constexpr double kMembershipLifeSeconds = 60;
constexpr size_t kMaxCachedUsers = 10'000;

}  // namespace

// Lookups may outlive the Access.
struct Access::Cache {
  struct Membership {
    bool is_support = false;
    double expires_uptime = 0;
    bool being_looked_up = false;
  };

  std::vector<std::string> groups;
  std::mutex mutex;
  std::condition_variable looked_up;
  std::map<uid_t, Membership> users;
};

Access::Access(std::vector<uid_t> daemon_uids, std::vector<std::string> support_groups)
    : daemon_uids_(std::move(daemon_uids)), cache_(std::make_shared<Cache>()) {
  cache_->groups = std::move(support_groups);
  if (cache_->groups.empty()) return;
  // No reason not to start: the directory server may only be late.
  lookups_.TrySubmit([cache = cache_] {
    for (const std::string& group : cache->groups) {
      if (!FindGroup(group)) spdlog::warn("auth.support_groups: there is no group '{}'", group);
    }
  });
}

bool Access::IsDaemon(uid_t uid) const { return std::ranges::count(daemon_uids_, uid) > 0; }

bool Access::SeesAll(uid_t uid) {
  if (IsDaemon(uid)) return true;
  if (cache_->groups.empty()) return false;

  std::unique_lock lock(cache_->mutex);
  if (cache_->users.size() > kMaxCachedUsers) cache_->users.clear();
  if (Cache::Membership& known = cache_->users[uid];
      known.expires_uptime <= Uptime() && !known.being_looked_up) {
    known.being_looked_up = lookups_.TrySubmit([cache = cache_, uid] {
      const bool is_support = IsInAnyGroup(uid, cache->groups);
      const std::lock_guard finishing(cache->mutex);
      cache->users[uid] = {.is_support = is_support,
                           .expires_uptime = Uptime() + kMembershipLifeSeconds};
      cache->looked_up.notify_all();
    });
  }
  cache_->looked_up.wait_for(lock, std::chrono::seconds(1),
                             [&] { return !cache_->users[uid].being_looked_up; });
  return cache_->users[uid].is_support;
}

}  // namespace jobtop
