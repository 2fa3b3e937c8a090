#include "daemon/queries/outbound_limiter.h"

#include <functional>

#include "absl/strings/str_cat.h"

namespace jobtop {

CallAllowance OutboundLimiter::AllowanceOf(uid_t user) {
  if (access_.IsDaemon(user)) return [](size_t /*calls*/) { return std::shared_ptr<void>(); };
  return std::bind_front(&OutboundLimiter::Admit, this, user);
}

absl::StatusOr<std::shared_ptr<void>> OutboundLimiter::Admit(uid_t user, size_t calls) {
  const auto refusal = [](size_t most, const char* what) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "jobtopd makes at most ", most, what, "; try again, with fewer jobtop commands at a time"));
  };
  const double uptime = clock_.Uptime();
  const absl::MutexLock lock(&mutex_);
  if (!users_.contains(user)) {
    std::erase_if(users_, [uptime](const auto& each) {
      return each.second.open == 0 && each.second.rate.IsFull(uptime);
    });
  }
  UserLoad& load = users_[user];
  if (load.open + calls > kMaxOpenOfUser)
    return refusal(kMaxOpenOfUser, " calls to other nodes at once for one user");
  if (open_ + calls > kMaxOpen && load.open + calls > kAlwaysOpenOfUser)
    return refusal(kMaxOpen, " calls to other nodes at once for all users");
  if (!load.rate.TrySpend(static_cast<double>(calls), uptime))
    return refusal(kCallsPerSecond, " calls a second to other nodes for one user");
  load.open += calls;
  open_ += calls;
  return std::shared_ptr<void>(nullptr, [this, user, calls](void*) {
    const absl::MutexLock ending(&mutex_);
    users_[user].open -= calls;
    open_ -= calls;
  });
}

}  // namespace jobtop
