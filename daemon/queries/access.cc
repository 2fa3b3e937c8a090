#include "daemon/queries/access.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/users.h"
#include "rpc/acceptor.h"

namespace jobtop {
namespace {

constexpr double kMembershipLifeSeconds = 60;
constexpr size_t kMaxCachedUsers = 10'000;

}  // namespace

// Lookups share this, because they may outlive the Access.
struct Access::Cache {
  struct Membership {
    bool is_support = false;
    double expires_uptime = 0;
    bool being_looked_up = false;
  };

  std::vector<uid_t> daemon_uids;
  std::vector<std::string> groups;
  absl::Mutex mutex;
  std::map<uid_t, Membership> users ABSL_GUARDED_BY(mutex);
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
  // A missing group is only a warning, because the directory server may just be late.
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

  const absl::MutexLock lock(&cache->mutex);
  if (cache->users.size() > kMaxCachedUsers) cache->users.clear();
  if (Cache::Membership& known = cache->users[uid];
      known.expires_uptime <= Uptime() && !known.being_looked_up) {
    known.being_looked_up = lookups_.TrySubmit([cache, uid] {
      const bool is_support = IsInAnyGroup(uid, cache->groups);
      const absl::MutexLock finishing(&cache->mutex);
      cache->users[uid] = {.is_support = is_support,
                           .expires_uptime = Uptime() + kMembershipLifeSeconds};
    });
  }
  const auto is_known = [&cache, uid]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(cache->mutex) {
    const auto found = cache->users.find(uid);
    return found == cache->users.end() || !found->second.being_looked_up;
  };
  Clock::Real().Await(cache->mutex, absl::Condition(&is_known), Uptime() + 1);
  return cache->users[uid].is_support;
}

}  // namespace jobtop
