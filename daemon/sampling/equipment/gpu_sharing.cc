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

// What the holders of one GPU have on it together.
struct AllHolders {
  size_t count = 0;
  size_t users = 0;  // The holders that have a process on the GPU.
  size_t processes = 0;
  double utilization = 0;
};

// Whether the job can have done work that the driver credits to a process outside every job: an MPS
// server, or one that a service such as Docker started on the job's own GPU.
bool MayWorkThroughOthers(const GpuShare& share) {
  if (share.processes.empty()) return share.is_given || share.is_open;
  return std::ranges::any_of(share.processes,
                             [](const auto& entry) { return entry.second.is_mps_client; });
}

std::optional<double> WorkOf(const GpuShare& share, const AllHolders& all) {
  const GpuReading& reading = *share.reading;
  const GpuProcesses listed = reading.processes.value_or(GpuProcesses());
  if (all.users > 0 && !share.is_open) return 0;
  if (all.utilization > 0) return UtilizationOf(share.processes) / UtilizationOf(listed);
  const size_t candidates = all.users > 0 ? all.users : all.count;
  if (reading.utilization.value_or(1) < kIdleGpuShare) return 1 / static_cast<double>(candidates);
  if (listed.size() > all.processes && !MayWorkThroughOthers(share)) {
    if (share.processes.empty() || UtilizationOf(listed) > 0) return 0;
    // Without figures for the processes, the work may be anybody's.
    if (!listed.begin()->second.utilization) return std::nullopt;
  }
  // A brief process is not listed at all, but a job that is alone on the GPU has done its work.
  return candidates == 1 ? std::optional(1.0) : std::nullopt;
}

}  // namespace

std::optional<double> MeanCardWatts(const GpuReading& before, const GpuReading& now) {
  const double seconds = now.uptime - before.uptime;
  // The energy counter moves in steps of about a tenth of a second, so it serves only over a second
  // or more.
  if (before.card_joules && now.card_joules && seconds >= 1) {
    const double watts = (*now.card_joules - *before.card_joules) / seconds;
    if (watts > 0 && watts < kMostGpuWatts) return watts;
  }
  return now.card_watts < kMostGpuWatts ? now.card_watts : std::nullopt;
}

void ShareOutGpu(const std::vector<GpuShare*>& holders) {
  AllHolders all{.count = holders.size()};
  for (const GpuShare* share : holders) {
    all.users += share->is_open ? 1 : 0;
    all.processes += share->processes.size();
    all.utilization += UtilizationOf(share->processes);
  }
  for (GpuShare* share : holders) {
    share->held = 1 / static_cast<double>(all.count);
    share->work = WorkOf(*share, all);
    const double paid =
        share->work.value_or(1 / static_cast<double>(all.users > 0 ? all.users : all.count));
    if (share->card_watts)
      share->watts = paid * *share->card_watts * share->reading->identity.share_of_card;
  }
}

}  // namespace jobtop
