#include "daemon/queries/access.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>

#include "common/clock.h"
#include "common/users.h"
#include "rpc/acceptor.h"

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

  std::vector<uid_t> daemon_uids;
  std::vector<std::string> groups;
  std::mutex mutex;
  std::condition_variable looked_up;
  std::map<uid_t, Membership> users;
};

Access::Access(std::vector<uid_t> daemon_uids, std::vector<std::string> support_groups) {
  Configure(std::move(daemon_uids), std::move(support_groups));
}

void Access::Configure(std::vector<uid_t> daemon_uids, std::vector<std::string> support_groups) {
  const auto cache = std::make_shared<Cache>();
  cache->daemon_uids = std::move(daemon_uids);
  cache->groups = std::move(support_groups);
  cache_.Set(cache);
  if (cache->groups.empty()) return;
  // No reason not to start: the directory server may only be late.
  lookups_.TrySubmit([cache] {
    for (const std::string& group : cache->groups) {
      if (!FindGroup(group)) spdlog::warn("auth.support_groups: there is no group '{}'", group);
    }
  });
}

bool Access::IsDaemon(uid_t uid) const {
  return std::ranges::count(cache_.get()->daemon_uids, uid) > 0;
}

bool Access::SeesAll(uid_t uid) {
  if (IsDaemon(uid) || uid == kSiteTool) return true;
  const std::shared_ptr<Cache> cache = cache_.get();
  if (cache->groups.empty()) return false;

  std::unique_lock lock(cache->mutex);
  if (cache->users.size() > kMaxCachedUsers) cache->users.clear();
  if (Cache::Membership& known = cache->users[uid];
      known.expires_uptime <= Uptime() && !known.being_looked_up) {
    known.being_looked_up = lookups_.TrySubmit([cache, uid] {
      const bool is_support = IsInAnyGroup(uid, cache->groups);
      const std::lock_guard finishing(cache->mutex);
      cache->users[uid] = {.is_support = is_support,
                           .expires_uptime = Uptime() + kMembershipLifeSeconds};
      cache->looked_up.notify_all();
    });
  }
  cache->looked_up.wait_for(lock, std::chrono::seconds(1),
                            [&] { return !cache->users[uid].being_looked_up; });
  return cache->users[uid].is_support;
}

}  // namespace jobtop
