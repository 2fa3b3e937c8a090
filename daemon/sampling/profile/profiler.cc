#include "daemon/sampling/profile/profiler.h"

namespace jobtop {
namespace {

// These take about 2 MB.
constexpr size_t kMaxUnclaimedSamples = 4096;

}  // namespace

void Profiler::Route(uint32_t cpu, const ClockSample& sample, double seconds) {
  if (const auto known = profiles_.find(sample.pid); known != profiles_.end())
    return known->second->Add(sample, seconds);
  if (seconds == 0) return;
  for (Strays* strays : {&strays_of_cpu_[cpu], &all_strays_}) {
    ++strays->samples;
    if (sample.in_kernel) ++strays->kernel_samples;
  }
  if (unclaimed_samples_ == kMaxUnclaimedSamples) return;
  std::vector<KeptSample>& kept = unclaimed_[sample.pid];
  if (kept.size() == kMaxKeptSamples) return;
  kept.emplace_back(sample, seconds);
  ++unclaimed_samples_;
}

void Profiler::ForgetUnclaimed() {
  unclaimed_.clear();
  unclaimed_samples_ = 0;
}

void Profiler::Claim(pid_t pid, ProcessProfile& profile) {
  profiles_[pid] = &profile;
  const auto entry = unclaimed_.extract(pid);
  if (entry.empty()) return;
  unclaimed_samples_ -= entry.mapped().size();
  for (const KeptSample& kept : entry.mapped()) profile.Add(kept.sample(), kept.seconds());
}

void Profiler::Release(pid_t pid, const ProcessProfile& profile) {
  // The process may have moved to another job, which has claimed it.
  const auto known = profiles_.find(pid);
  if (known != profiles_.end() && known->second == &profile) profiles_.erase(known);
}

Profiler::Strays Profiler::StraysOn(const std::vector<uint32_t>& cpus) const {
  if (cpus.empty()) return all_strays_;
  Strays sum;
  for (const uint32_t cpu : cpus) {
    const auto strays = strays_of_cpu_.find(cpu);
    if (strays == strays_of_cpu_.end()) continue;
    sum.samples += strays->second.samples;
    sum.kernel_samples += strays->second.kernel_samples;
  }
  return sum;
}

}  // namespace jobtop
