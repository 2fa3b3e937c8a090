#pragma once

#include <algorithm>

namespace jobtop {

// Bounds how often a node asks the scheduler about jobs that have not earned queries of their own:
// once in each interval on average, and a few times in a burst. Not thread-safe.
class QueryBudget {
 public:
  static constexpr double kBurst = 4;

  explicit QueryBudget(double uptime) : uptime_(uptime) {}

  // When the budget will hold that many queries. It may lie in the past.
  double UptimeWith(double queries, double interval_seconds) const {
    return uptime_ + (queries - queries_) * interval_seconds;
  }

  // False, and spends nothing, if the budget is empty.
  bool TrySpend(double uptime, double interval_seconds) {
    queries_ = std::min(kBurst, queries_ + (uptime - uptime_) / interval_seconds);
    uptime_ = uptime;
    if (queries_ < 1) return false;
    --queries_;
    return true;
  }

 private:
  double queries_ = kBurst;  // As of uptime_.
  double uptime_;
};

}  // namespace jobtop
