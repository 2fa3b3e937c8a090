#pragma once

#include <algorithm>

namespace jobtop {

// A rate limit that allows bursts. The bucket starts full, holds at most `capacity` tokens, and
// refills steadily. A token is whatever the owner counts: a query, a file read, a second of work.
// Not thread-safe.
//
// Work of known cost calls TrySpend(). Work whose cost is known only afterwards starts at
// UptimeWith(0) or later, and then calls Spend(), which may leave the bucket in debt.
class TokenBucket {
 public:
  // `tokens_per_second` must be positive.
  constexpr TokenBucket(double capacity, double tokens_per_second)
      : capacity_(capacity), tokens_per_second_(tokens_per_second), tokens_(capacity) {}

  // The uptime from which the bucket holds `tokens`, which must not exceed its capacity, if nothing
  // more is spent. The result may lie in the past.
  double UptimeWith(double tokens) const {
    return spent_uptime_ + (tokens - tokens_) / tokens_per_second_;
  }

  bool IsFull(double uptime) const { return UptimeWith(capacity_) <= uptime; }

  // Takes `tokens`, whether or not the bucket holds that many.
  void Spend(double tokens, double uptime) {
    uptime = std::max(uptime, spent_uptime_);
    tokens_ = std::min(capacity_, tokens_ + (uptime - spent_uptime_) * tokens_per_second_) - tokens;
    spent_uptime_ = uptime;
  }

  // Takes `tokens` if the bucket holds that many. Otherwise takes nothing, and returns false.
  bool TrySpend(double tokens, double uptime) {
    if (UptimeWith(tokens) > uptime) return false;
    Spend(tokens, uptime);
    return true;
  }

  // The new rate also applies to the time since tokens were last spent.
  void set_tokens_per_second(double rate) { tokens_per_second_ = rate; }

 private:
  double capacity_;
  double tokens_per_second_;
  double tokens_;  // As of spent_uptime_. Negative while the bucket is in debt.
  double spent_uptime_ = 0;
};

}  // namespace jobtop
