#include "daemon/sampling/figures/rate.h"

#include <algorithm>

namespace jobtop {

void Rate::Observe(double uptime, double count, bool is_tick) {
  // Start times come in steps of 10 ms, and a program's first moments are not typical of it.
  constexpr double kShortestSpan = 0.02;
  constexpr double kShortestFirstSpan = 0.25;
  const double span = uptime - base_uptime_;
  if (span < kShortestSpan || (settled_ && !is_tick)) return;
  per_second_ = std::max(0.0, count - base_count_) / span;
  if (is_tick && (settled_ || span >= kShortestFirstSpan)) {
    base_uptime_ = uptime;
    base_count_ = count;
    settled_ = true;
  }
}

}  // namespace jobtop
