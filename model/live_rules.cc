#include "model/live_rules.h"

#include <algorithm>

#include "common/units.h"
#include "model/gpu_use.h"
#include "model/progress.h"

namespace jobtop {

bool IsIdleUse(double busy_cpus, double bytes_per_second) {
  constexpr double kIdleBytesPerSecond = kMiB;
  return busy_cpus < kIdleCpus && bytes_per_second < kIdleBytesPerSecond;
}

bool HasUnknownGpu(const v1::Run& run, const v1::RunNode& node) {
  const auto& gpus = node.equipment().gpus();
  if (gpus.empty()) return HasGpus(run) && !node.equipment().watched_gpus();
  return node.has_activity() && !std::ranges::all_of(gpus, &v1::Gpu::has_utilization_percent);
}

std::optional<double> SecondsUntilOomKill(const std::optional<MemoryGrowth>& growth,
                                          uint64_t limit_bytes,
                                          std::optional<double> seconds_left) {
  const std::optional<double> seconds =
      SecondsUntilMemoryLimit(growth, static_cast<double>(limit_bytes));
  return seconds && seconds_left && *seconds > *seconds_left ? std::nullopt : seconds;
}

}  // namespace jobtop
