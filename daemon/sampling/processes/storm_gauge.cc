#include "daemon/sampling/processes/storm_gauge.h"

#include <algorithm>
#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

// What the daemon spends on one record, from receiving it to counting it.
constexpr double kCpuSecondsOfRecord = 10e-6;
// The threads of a large job all end at once.
constexpr double kBurstOfRecords = 50'000;

bool IsTiny(const TaskExit& exit) { return exit.cpu_seconds < 0.001 && exit.lifetime_seconds < 1; }

}  // namespace

void StormGauge::SetCpuBudget(double share) {
  records_per_second_ = share / kCpuSecondsOfRecord;
  Refill();
}

void StormGauge::Refill() {
  tiny_threads_ = TokenBucket(kTinyThreadsPerSecond, kTinyThreadsPerSecond);
  records_.reset();
  if (records_per_second_ > 0) records_.emplace(kBurstOfRecords, records_per_second_);
}

bool StormGauge::ShowsStorm(const std::vector<TaskExit>& exits, double uptime) {
  tiny_threads_.Spend(static_cast<double>(std::ranges::count_if(exits, IsTiny)), uptime);
  if (records_) records_->Spend(static_cast<double>(exits.size()), uptime);
  const bool is_storm =
      tiny_threads_.UptimeWith(0) > uptime || (records_ && records_->UptimeWith(0) > uptime);
  if (is_storm) Refill();
  return is_storm;
}

void StormGauge::StartPause(std::optional<uint64_t> forks, double uptime) {
  forks_ = forks;
  pause_uptime_ = uptime;
  check_uptime_ = uptime + kCheckSeconds;
}

bool StormGauge::IsCalm(std::optional<uint64_t> forks, double uptime) {
  const double seconds =
      uptime + kCheckSeconds - std::exchange(check_uptime_, uptime + kCheckSeconds);
  const std::optional<uint64_t> before = std::exchange(forks_, forks);
  // The count does not tell tiny threads from others, so only the records can prove a storm.
  if (uptime - pause_uptime_ >= kLongestPauseSeconds) return true;
  const double limit =
      records_ ? std::min(records_per_second_, kTinyThreadsPerSecond) : kTinyThreadsPerSecond;
  return forks && before && static_cast<double>(Excess(*forks, *before)) < limit * seconds;
}

}  // namespace jobtop
