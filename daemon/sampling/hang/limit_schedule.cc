#include "daemon/sampling/hang/limit_schedule.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace jobtop {
namespace {

// Slurm looks for jobs that are over their limit every 30 s, and gives them as long again to end.
constexpr double kLongestOverrunSeconds = 180;
// The scheduler's clock for a job starts before the node sees it, by the time of the prologues.
constexpr double kLaunchSeconds = 30;
// The scheduler counts whole seconds, on another host's clock.
constexpr double kClockErrorSeconds = 3;

double NextRoundAge(double age_seconds) {
  constexpr auto kRoundMinutes = std::to_array<double>({10, 15, 20, 30, 45, 60, 90});
  for (const double minutes : kRoundMinutes) {
    if (60 * minutes > age_seconds) return 60 * minutes;
  }
  return 3600 * (std::floor(age_seconds / 3600) + 1);
}

std::optional<double> NextLimit(const LimitSchedule::Times& times) {
  if (times.limit && times.now < *times.limit + kLongestOverrunSeconds) return times.limit;
  if (!times.start) return std::nullopt;
  const double start = *times.start - kLaunchSeconds;
  return start + NextRoundAge(times.now - start);
}

}  // namespace

std::optional<double> LimitSchedule::DueLimit(const Times& times) const {
  const std::optional<double> limit = NextLimit(times);
  if (!limit || std::abs(*limit - taken_limit_) <= kClockErrorSeconds) return std::nullopt;
  // Many jobs can share a limit, and their stacks are taken one after the other.
  const double lead_seconds =
      std::clamp((*limit - times.start.value_or(0)) / 6, 10.0, 30.0) + times.interval_seconds;
  return times.now >= *limit - lead_seconds ? limit : std::nullopt;
}

bool LimitSchedule::HasOutlivedLimit(double now) const {
  return now > taken_limit_ + kLongestOverrunSeconds;
}

bool LimitSchedule::MayHaveTimedOut(double now) const {
  return now >= taken_limit_ - kClockErrorSeconds;
}

void LimitSchedule::Restore(double take_time, const Times& times) {
  Times then = times;
  then.now = take_time;
  taken_limit_ = std::min(NextLimit(then).value_or(take_time), take_time + kLongestOverrunSeconds);
}

}  // namespace jobtop
