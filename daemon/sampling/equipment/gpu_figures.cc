#include "daemon/sampling/equipment/gpu_figures.h"

#include <algorithm>

#include "model/gpu_use.h"

namespace jobtop {
namespace {

// As shares of its power limit, a data-centre card draws about this much while it only holds a
// context, and this much or more while all its SMs work.
constexpr double kRestingPower = 0.2;
constexpr double kWorkingPower = 0.75;

std::optional<double> PowerShareOf(const GpuShare& share) {
  const std::optional<double> limit = share.reading->identity.limit_watts;
  if (!share.card_watts || !limit) return std::nullopt;
  return *share.card_watts / *limit;
}

// A launch of each kernel leaves a gap, so only one long kernel keeps a GPU busy all the time.
bool Spins(const GpuShare& share) {
  constexpr double kMostPower = 0.3;
  constexpr double kLeastWork = 0.03;
  const GpuReading& reading = *share.reading;
  return reading.utilization >= 0.99 && share.work >= 0.5 &&
         PowerShareOf(share).value_or(1) <= kMostPower &&
         reading.memory_busy.value_or(0) < kLeastWork &&
         reading.counters.memory_bandwidth.value_or(0) < kLeastWork &&
         reading.counters.tensor_activity.value_or(0) < kLeastWork;
}

// Returns how much of the whole GPU was used, where 1 is full use. It can be more.
double UseOfWholeGpu(const GpuShare& share, double utilization) {
  if (const std::optional<double> activity = share.reading->counters.sm_activity)
    return *activity / kFullSmActivity;
  const std::optional<double> power = PowerShareOf(share);
  if (!power) return utilization;
  // The SMs cannot be active for longer than any kernel runs.
  return std::clamp((*power - kRestingPower) / (kWorkingPower - kRestingPower), 0.0,
                    utilization / kFullSmActivity);
}

void AddCounters(const GpuCounters& counters, double work, double seconds, v1::Gpu& gpu) {
  const double own_seconds = work * seconds;
  if (counters.nvlink_received_bytes_per_second)
    gpu.set_nvlink_received_bytes(gpu.nvlink_received_bytes() +
                                  *counters.nvlink_received_bytes_per_second * own_seconds);
  if (counters.nvlink_sent_bytes_per_second)
    gpu.set_nvlink_sent_bytes(gpu.nvlink_sent_bytes() +
                              *counters.nvlink_sent_bytes_per_second * own_seconds);
  if (!counters.sm_activity) return;
  gpu.set_counted_seconds(gpu.counted_seconds() + seconds);
  gpu.set_sm_activity_percent(100 * work * *counters.sm_activity);
  gpu.set_sm_active_seconds(gpu.sm_active_seconds() + *counters.sm_activity * own_seconds);
  if (counters.sm_occupancy)
    gpu.set_sm_occupied_seconds(gpu.sm_occupied_seconds() + *counters.sm_occupancy * own_seconds);
  if (counters.tensor_activity)
    gpu.set_tensor_active_seconds(gpu.tensor_active_seconds() +
                                  *counters.tensor_activity * own_seconds);
  if (counters.memory_bandwidth)
    gpu.set_memory_bandwidth_seconds(gpu.memory_bandwidth_seconds() +
                                     *counters.memory_bandwidth * own_seconds);
}

void AddWork(const GpuShare& share, double work, double utilization, double seconds, v1::Gpu& gpu) {
  const GpuReading& reading = *share.reading;
  const double busy = work * utilization;
  const double used = std::min(work * UseOfWholeGpu(share, utilization), share.held);
  gpu.set_utilization_percent(100 * busy);
  gpu.set_used_percent(100 * used / share.held);
  gpu.set_spins(Spins(share));
  FillHeldSeconds(gpu);
  // While no kernel ran, the counters would have been 0.
  if (reading.counters.sm_activity && !gpu.has_counted_seconds()) {
    gpu.set_counted_seconds(gpu.measured_seconds() - gpu.busy_seconds());
    gpu.clear_power_rated_seconds();
  }
  gpu.set_measured_seconds(gpu.measured_seconds() + seconds);
  gpu.set_busy_seconds(gpu.busy_seconds() + busy * seconds);
  gpu.set_held_seconds(gpu.held_seconds() + share.held * seconds);
  gpu.set_idle_seconds(gpu.idle_seconds() + (share.held - used) * seconds);
  if (!reading.counters.sm_activity && PowerShareOf(share))
    gpu.set_power_rated_seconds(gpu.power_rated_seconds() + seconds);
  if (reading.clock_mhz)
    gpu.set_busy_megacycles(gpu.busy_megacycles() + *reading.clock_mhz * busy * seconds);
  AddCounters(reading.counters, work, seconds, gpu);
}

void AddThrottling(const GpuThrottling& shares, double seconds, v1::Gpu& gpu) {
  constexpr double kShownShare = 0.25;
  if (shares.power)
    gpu.set_power_throttled_seconds(gpu.power_throttled_seconds() + *shares.power * seconds);
  if (shares.heat)
    gpu.set_heat_throttled_seconds(gpu.heat_throttled_seconds() + *shares.heat * seconds);
  if (shares.supply)
    gpu.set_supply_throttled_seconds(gpu.supply_throttled_seconds() + *shares.supply * seconds);
  if (shares.power >= kShownShare) gpu.set_throttle(v1::GPU_THROTTLE_POWER);
  if (shares.heat >= kShownShare) gpu.set_throttle(v1::GPU_THROTTLE_HEAT);
  if (shares.supply >= kShownShare) gpu.set_throttle(v1::GPU_THROTTLE_SUPPLY);
}

std::optional<uint64_t> MemoryOfShare(const GpuShare& share) {
  if (!share.reading->processes) return std::nullopt;
  // Where the driver's pids mean nothing, the job is open on a GPU without any process.
  if (share.is_open && share.processes.empty()) return share.reading->memory_used_bytes;
  uint64_t sum = 0;
  for (const auto& [pid, process] : share.processes) {
    if (!process.memory_bytes) return share.reading->memory_used_bytes;
    sum += *process.memory_bytes;
  }
  return sum;
}

void AddGpuMemory(const GpuShare& share, v1::Gpu& gpu) {
  if (const std::optional<uint64_t> bytes = MemoryOfShare(share)) {
    gpu.set_memory_used_bytes(*bytes);
    if (share.is_open || !gpu.was_opened())
      gpu.set_memory_peak_bytes(std::max(gpu.memory_peak_bytes(), *bytes));
  } else if (share.is_open && gpu.memory_peak_bytes() == 0) {
    gpu.clear_memory_peak_bytes();  // The 0 is from before the job opened the GPU.
  }
}

}  // namespace

v1::Gpu NewGpu(const GpuShare& share, double idle_seconds) {
  const GpuReading& reading = *share.reading;
  v1::Gpu gpu;
  gpu.set_uuid(reading.identity.uuid);
  gpu.set_model(reading.identity.model);
  gpu.set_index(share.index);
  gpu.set_is_slice(reading.identity.is_slice);
  if (reading.identity.memory_bytes) gpu.set_memory_limit_bytes(*reading.identity.memory_bytes);
  if (!reading.utilization || idle_seconds <= 0) return gpu;
  gpu.set_measured_seconds(idle_seconds);
  gpu.set_held_seconds(share.held * idle_seconds);
  gpu.set_idle_seconds(share.held * idle_seconds);
  if (PowerShareOf(share)) gpu.set_power_rated_seconds(idle_seconds);
  return gpu;
}

void AddGpuShare(const GpuShare& share, double seconds, v1::Gpu& gpu) {
  const GpuReading& reading = *share.reading;
  ClearGpuLevels(gpu);
  gpu.set_was_opened(gpu.was_opened() || share.is_open);
  gpu.set_is_lost(gpu.is_lost() || reading.is_lost);
  if (reading.identity.limit_watts) gpu.set_power_limit_watts(*reading.identity.limit_watts);
  if (reading.utilization && share.work)
    AddWork(share, *share.work, *reading.utilization, seconds, gpu);
  // Some cards report their power limit as a cause even while they are idle.
  if (gpu.has_utilization_percent() ? IsBusyNow(gpu) : share.is_open)
    AddThrottling(reading.throttling, seconds, gpu);
  AddGpuMemory(share, gpu);
  if (!share.watts) return;
  gpu.set_power_watts(*share.watts);
  gpu.set_energy_joules(gpu.energy_joules() + *share.watts * seconds);
}

void AddGpuError(uint32_t xid, double time, v1::Gpu& gpu) {
  constexpr int kMostKinds = 16;
  auto& errors = *gpu.mutable_errors();
  const auto same = std::ranges::find(errors, xid, &v1::GpuError::xid);
  if (same != errors.end()) return same->set_count(same->count() + 1);
  if (errors.size() == kMostKinds) return;
  v1::GpuError& error = *errors.Add();
  error.set_xid(xid);
  error.set_count(1);
  error.set_first_time(time);
}

void ClearGpuLevels(v1::Gpu& gpu) {
  gpu.clear_utilization_percent();
  gpu.clear_used_percent();
  gpu.clear_sm_activity_percent();
  gpu.clear_memory_used_bytes();
  gpu.clear_power_watts();
  gpu.clear_throttle();
  gpu.clear_spins();
}

}  // namespace jobtop
