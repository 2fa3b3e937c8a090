#include "daemon/queries/rate_limiter.h"

#include "absl/strings/str_cat.h"

namespace jobtop {

absl::StatusOr<std::shared_ptr<void>> RateLimiter::Admit(uid_t user, bool is_stream,
                                                         double uptime) {
  const auto refusal = [](int most, const char* what) {
    return absl::ResourceExhaustedError(absl::StrCat("one user may have at most ", most, what));
  };
  const absl::MutexLock lock(&mutex_);
  if (users_.size() > 2 * users_after_pruning_ + 64) {
    std::erase_if(users_, [uptime](const auto& each) {
      return each.second.calls == 0 && each.second.rate.IsFull(uptime);
    });
    users_after_pruning_ = users_.size();
  }
  UserLoad& load = users_[user];
  if (is_stream && load.streams == kMaxStreams)
    return refusal(
        kMaxStreams,
        " live views or reports open on a node; close some of your other jobtop commands");
  if (load.calls == kMaxCalls)
    return refusal(kMaxCalls,
                   " requests to a node at once; try again, with fewer jobtop commands at a time");
  if (!load.rate.TrySpend(1, uptime))
    return refusal(kCallsPerSecond, " requests a second to a node; run jobtop less often");
  ++load.calls;
  load.streams += is_stream ? 1 : 0;
  return std::shared_ptr<void>(&load, [this, &load, is_stream](void*) {
    const absl::MutexLock ending(&mutex_);
    --load.calls;
    load.streams -= is_stream ? 1 : 0;
  });
}

}  // namespace jobtop
