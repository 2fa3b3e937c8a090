#include "daemon/queries/rate_limiter.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace jobtop {

absl::StatusOr<std::shared_ptr<void>> RateLimiter::Admit(uid_t user, bool is_stream,
                                                         double uptime) {
  const auto refusal = [](int most, const char* what) {
    return absl::ResourceExhaustedError(absl::StrCat("one user may have at most ", most, what));
  };
  const std::lock_guard lock(mutex_);
  if (accounts_.size() > 2 * accounts_after_tidying_ + 64) {
    std::erase_if(accounts_, [uptime](const auto& each) {
      return each.second.calls == 0 && each.second.paid_until < uptime;
    });
    accounts_after_tidying_ = accounts_.size();
  }
  Account& account = accounts_[user];
  if (is_stream && account.streams == kMaxStreams)
    return refusal(
        kMaxStreams,
        " live views or reports open on a node; close some of your other jobtop commands");
  if (account.calls == kMaxCalls)
    return refusal(kMaxCalls,
                   " requests to a node at once; try again, with fewer jobtop commands at a time");
  if ((account.paid_until - uptime) * kCallsPerSecond >= kBurstOfCalls)
    return refusal(kCallsPerSecond, " requests a second to a node; run jobtop less often");
  account.paid_until = std::max(account.paid_until, uptime) + 1.0 / kCallsPerSecond;
  ++account.calls;
  account.streams += is_stream ? 1 : 0;
  return std::shared_ptr<void>(&account, [this, &account, is_stream](void*) {
    const std::lock_guard ending(mutex_);
    --account.calls;
    account.streams -= is_stream ? 1 : 0;
  });
}

}  // namespace jobtop
