#include "daemon/sampling/pace.h"

#include <algorithm>
#include <utility>

namespace jobtop {
namespace {

constexpr int kMostFactor = 32;

// Work between ticks comes in bursts, as when jobs start and fill their memory. So the budget of
// this long a time can be saved up.
constexpr double kSecondsOfReserve = 120;

}  // namespace

Pace::Pace(const Config::Daemon& config)
    : interval_seconds_(config.interval_seconds),
      budget_(config.cpu_budget_percent / 100),
      reserve_seconds_(budget_ * kSecondsOfReserve) {}

bool Pace::AddTick(double tick_cpu_seconds, double between_cpu_seconds) {
  // The cost is averaged, so that one expensive tick, such as a large job's first, changes nothing.
  // Ticks that are far apart must not hold up the way back.
  constexpr int kLeastTicks = 5;
  constexpr double kLeastSeconds = 2;
  constexpr double kEnoughSeconds = 30;
  tick_cpu_seconds_ += tick_cpu_seconds;
  between_cpu_seconds_ += between_cpu_seconds;
  const double seconds = ++ticks_ * interval_seconds();
  const bool has_enough = (ticks_ >= kLeastTicks && seconds >= kLeastSeconds) ||
                          (is_stretched() && seconds >= kEnoughSeconds);
  if (budget_ == 0 || !has_enough) return false;
  ticks_ = 0;
  const double ticks = std::exchange(tick_cpu_seconds_, 0) / seconds;
  const double between = std::exchange(between_cpu_seconds_, 0) / seconds;
  reserve_seconds_ = std::clamp(reserve_seconds_ + (budget_ - ticks - between) * seconds, 0.0,
                                budget_ * kSecondsOfReserve);
  const std::pair before(factor_, thrift_);
  Adjust(ticks, between);
  return std::pair(factor_, thrift_) != before;
}

void Pace::Adjust(double ticks, double between) {
  const bool is_over = reserve_seconds_ == 0;
  const bool cuts_between = is_over && between > ticks && thrift_ < kMostFactor;
  // Ticks that cost little are not cut, whatever the rest costs, because that would gain nothing.
  const double room_for_ticks = std::max(budget_ - between, budget_ / 4);
  // The factors of three keep the pace from going back and forth.
  if (ticks > budget_ || (is_over && !cuts_between && ticks > room_for_ticks)) {
    factor_ = std::min(2 * factor_, kMostFactor);
  } else if (factor_ > 1 && 3 * ticks < room_for_ticks) {
    factor_ /= 2;
  } else if (thrift_ > 1 && 3 * between < budget_ - ticks) {
    thrift_ /= 2;
  }
  if (cuts_between) thrift_ *= 2;
}

}  // namespace jobtop
