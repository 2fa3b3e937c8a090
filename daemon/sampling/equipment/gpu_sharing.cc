#include "daemon/sampling/equipment/gpu_sharing.h"

#include <algorithm>

#include "model/gpu_use.h"

namespace jobtop {
namespace {

constexpr double kMostGpuWatts = 5000;

double UtilizationOf(const GpuProcesses& processes) {
  double sum = 0;
  for (const auto& [pid, process] : processes) sum += process.utilization.value_or(0);
  return sum;
}

// `users` is the number of holders that have a process on the GPU, and `of_users` the utilisation
// by those processes.
std::optional<double> WorkOf(const GpuShare& share, size_t holders, size_t users, double of_users) {
  const GpuReading& reading = *share.reading;
  if (users > 0 && !share.is_open) return 0;
  if (of_users > 0)
    return UtilizationOf(share.processes) /
           UtilizationOf(reading.processes.value_or(GpuProcesses()));
  // Under MPS the driver credits all work to a server, and a brief process is not listed at all. A
  // job that has the GPU to itself has done that work.
  const size_t candidates = users > 0 ? users : holders;
  if (candidates == 1 || reading.utilization.value_or(1) < kIdleGpuShare)
    return 1 / static_cast<double>(candidates);
  return std::nullopt;
}

}  // namespace

std::optional<double> MeanCardWatts(const GpuReading& before, const GpuReading& now,
                                    double seconds) {
  // The energy counter moves in steps of about a tenth of a second, so it serves only over a second
  // or more.
  if (before.card_joules && now.card_joules && seconds >= 1) {
    const double watts = (*now.card_joules - *before.card_joules) / seconds;
    if (watts > 0 && watts < kMostGpuWatts) return watts;
  }
  return now.card_watts < kMostGpuWatts ? now.card_watts : std::nullopt;
}

void ShareOutGpu(const std::vector<GpuShare*>& holders) {
  const size_t users = std::ranges::count_if(holders, &GpuShare::is_open);
  double of_users = 0;
  for (const GpuShare* share : holders) of_users += UtilizationOf(share->processes);
  for (GpuShare* share : holders) {
    share->held = 1 / static_cast<double>(holders.size());
    share->work = WorkOf(*share, holders.size(), users, of_users);
    const double paid =
        share->work.value_or(1 / static_cast<double>(users > 0 ? users : holders.size()));
    if (share->card_watts)
      share->watts = paid * *share->card_watts * share->reading->identity.share_of_card;
  }
}

}  // namespace jobtop
