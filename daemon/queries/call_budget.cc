#include "daemon/queries/call_budget.h"

#include <algorithm>
#include <utility>

#include "daemon/runtime/cpu_meter.h"

namespace jobtop {
namespace {

// No debt takes longer than this to pay off, so that a burst of work is not punished for hours.
constexpr double kLongestDebtSeconds = 60;

// What gRPC and MUNGE spend on an answer, mostly on other threads.
constexpr double kCpuSecondsOfTransport = 0.001;

}  // namespace

void CallBudget::SetShare(double share) {
  const absl::MutexLock lock(&mutex_);
  if (std::exchange(share_, share) == share) return;
  reserve_seconds_ = share * kSecondsOfReserve;
  counted_uptime_ = clock_.Uptime();
  counted_cpu_seconds_ = cpu_seconds_();
}

bool CallBudget::IsSpent() {
  const absl::MutexLock lock(&mutex_);
  if (share_ == 0) return false;
  const double uptime = clock_.Uptime();
  const double cpu_seconds = cpu_seconds_();
  const double earned = share_ * (uptime - std::exchange(counted_uptime_, uptime));
  const double spent = cpu_seconds - std::exchange(counted_cpu_seconds_, cpu_seconds);
  reserve_seconds_ = std::clamp(reserve_seconds_ + earned - spent, -share_ * kLongestDebtSeconds,
                                share_ * kSecondsOfReserve);
  return reserve_seconds_ < 0;
}

absl::Status CallBudget::Admit(uid_t user) {
  if (!IsSpent()) return absl::OkStatus();
  const absl::MutexLock lock(&mutex_);
  const auto allowance = allowances_.find(user);
  if (allowance == allowances_.end() || allowance->second.UptimeWith(0) <= clock_.Uptime())
    return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "one user may have at most 0.5% of a CPU while jobtopd is over its CPU budget; wait a "
      "minute, and run jobtop less often");
}

void CallBudget::Charge(uid_t user, double cpu_seconds) {
  const absl::MutexLock lock(&mutex_);
  const double uptime = clock_.Uptime();
  if (allowances_.size() > 2 * users_after_pruning_ + 64) {
    std::erase_if(allowances_, [uptime](const auto& each) { return each.second.IsFull(uptime); });
    users_after_pruning_ = allowances_.size();
  }
  TokenBucket& allowance = allowances_.try_emplace(user, kBurstOfUser, kShareOfUser).first->second;
  const double left = std::min((uptime - allowance.UptimeWith(0)) * kShareOfUser, kBurstOfUser);
  allowance.Spend(std::min(cpu_seconds, left + kShareOfUser * kLongestDebtSeconds), uptime);
}

CallBudget::Meter::Meter(CallBudget& budget, uid_t user)
    : budget_(budget), user_(user), start_cpu_seconds_(ThreadCpuSeconds()) {}

CallBudget::Meter::~Meter() {
  budget_.Charge(user_, ThreadCpuSeconds() - start_cpu_seconds_ + kCpuSecondsOfTransport);
}

}  // namespace jobtop
