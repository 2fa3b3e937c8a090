#include "model/cpu_profile.h"

#include <algorithm>

#include "model/waiting.h"

namespace jobtop {

// With 100 samples, a share has a standard error of at most 5 points.
bool CpuProfile::is_reliable() const { return samples >= 100 && coverage >= 0.8; }

std::optional<CpuProfile> CpuProfileOf(const v1::Usage& usage) {
  constexpr uint64_t kFewestSamples = 20;
  const double profiled = usage.profiled_cpu_seconds();
  if (!(profiled > 0) || usage.profile_samples() < kFewestSamples) return std::nullopt;
  // The figures come from other machines, so each is cut to what the others have left.
  double rest = 1;
  const auto take = [profiled, &rest](double seconds) {
    const double share = std::clamp(seconds / profiled, 0.0, rest);
    rest -= share;
    return share;
  };
  CpuProfile profile{.coverage = profiled / std::max(usage.cpu_seconds(), profiled),
                     .samples = static_cast<double>(usage.profile_samples())};
  profile.mpi = take(usage.mpi_seconds());
  profile.openmp_wait = take(usage.openmp_wait_seconds());
  profile.gpu_wait = take(usage.gpu_wait_seconds());
  profile.maths = take(usage.maths_seconds());
  profile.kernel = take(usage.kernel_seconds());
  profile.program = rest;
  return profile;
}

bool WaitsNoticeably(const v1::Usage& usage, const v1::Activity& now) {
  return CpuProfileOf(usage).value_or(CpuProfile()).waiting() >= 0.02 ||
         100 * WaitingCpus(now) >= std::max(0.1 * now.cpu_percent(), 5.0);
}

double WaitingCpus(const v1::Activity& now) {
  return std::max(std::min(WaitingPercent(now).value_or(0), now.cpu_percent()), 0.0) / 100;
}

}  // namespace jobtop
