#include "daemon/sampling/pace.h"

#include <utility>

namespace jobtop {

bool Pace::AddTick(double cpu_seconds) {
  // The cost is averaged, so that one expensive tick, such as a large job's first, changes nothing.
  constexpr int kLeastTicks = 5;
  constexpr double kLeastSeconds = 2;
  constexpr int kMostFactor = 32;
  cpu_seconds_ += cpu_seconds;
  const double seconds = ++ticks_ * interval_seconds();
  if (budget_ == 0 || ticks_ < kLeastTicks || seconds < kLeastSeconds) return false;
  const double share = std::exchange(cpu_seconds_, 0) / seconds;
  ticks_ = 0;
  const int before = factor_;
  if (share > budget_ && factor_ < kMostFactor) factor_ *= 2;
  // The margin keeps the interval from going back and forth.
  if (share < budget_ / 3 && factor_ > 1) factor_ /= 2;
  return factor_ != before;
}

}  // namespace jobtop
