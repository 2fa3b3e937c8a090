#include "collectors/gpu/nvml_meter.h"

#include <algorithm>
#include <map>
#include <vector>

#include "common/clock.h"

namespace jobtop {
namespace {

struct NvmlUtilization {
  unsigned gpu = 0, memory = 0;
};
struct NvmlSample {
  uint64_t microseconds = 0;
  unsigned percent = 0;  // The start of a union of eight bytes.
};
// The layout for the calls that end in _v2. Those that end in _v3 write longer entries on drivers
// 535.43 to 535.86, and have nothing more that is needed.
struct NvmlProcess {
  unsigned pid = 0;
  uint64_t used_bytes = 0;
  unsigned gpu_instance = 0, compute_instance = 0;
};
struct NvmlProcessSample {
  unsigned pid = 0;
  uint64_t microseconds = 0;
  unsigned sm_percent = 0, memory_percent = 0, encoder_percent = 0, decoder_percent = 0;
};
struct NvmlField {
  unsigned id = 0, scope = 0;
  int64_t microseconds = 0, latency = 0;
  int type = 0, result = 0;
  uint64_t value = 0;
};

// The power limit, heat as the driver sees it, heat as the card does, and the power brake.
constexpr std::array<unsigned, 4> kNvmlThrottleFields = {74, 269, 270, 271};

// Fills a list of unknown length. `call` takes the room and the place for the entries, and sets the
// room to the number of entries that there are.
template <typename Entry, typename Call>
std::optional<std::vector<Entry>> NvmlList(unsigned room, Call call) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::vector<Entry> entries(room);
    unsigned count = room;
    const absl::Status status = call(&count, entries.data());
    if (status.ok() || absl::IsNotFound(status)) {
      entries.resize(status.ok() ? std::min(count, room) : 0);
      return entries;
    }
    if (!absl::IsOutOfRange(status)) break;
    room = std::clamp(count + 16, 2 * room, 65536U);
  }
  return std::nullopt;
}

}  // namespace

// The driver measures utilisation several times a second, and keeps some 100 of those samples.
std::optional<double> NvmlMeter::MeanOfNewSamples() {
  constexpr unsigned kUtilizationSamples = 1;
  constexpr double kLongestGapSeconds = 3;
  const uint64_t since = sample_microseconds_;
  const auto samples = NvmlList<NvmlSample>(256, [&](unsigned* count, NvmlSample* entries) {
    int type = 0;
    return nvml_.Call({"nvmlDeviceGetSamples", "utilisation between two readings"}, device_,
                      kUtilizationSamples, since, &type, count, entries);
  });
  double sum = 0;
  int count = 0;
  for (const NvmlSample& sample : samples.value_or(std::vector<NvmlSample>())) {
    if (sample.microseconds <= since || sample.percent > 100) continue;
    sample_microseconds_ = std::max(sample_microseconds_, sample.microseconds);
    sum += sample.percent;
    ++count;
  }
  if (count > 0) sample_uptime_ = Uptime();
  // If the wall clock has been set back, the new samples seem older than the last.
  if (Uptime() - sample_uptime_ > kLongestGapSeconds) sample_microseconds_ = 0;
  return count > 0 && since > 0 ? std::optional(sum / count / 100) : std::nullopt;
}

void NvmlMeter::ReadUtilization(GpuReading& reading) {
  reading.utilization = MeanOfNewSamples();
  const auto rates =
      nvml_.Get<NvmlUtilization>({"nvmlDeviceGetUtilizationRates", "current utilisation"}, device_);
  if (!rates || rates->gpu > 100) return;
  if (!reading.utilization) reading.utilization = rates->gpu / 100.0;
  reading.memory_busy = rates->memory / 100.0;
}

// Newer drivers count the time of each kind of throttling. Older ones only say what holds now,
// or have something else under those numbers.
GpuThrottling NvmlMeter::ReadThrottling() {
  std::array<NvmlField, kNvmlThrottleFields.size()> fields;
  for (size_t i = 0; i < fields.size(); ++i) fields[i].id = kNvmlThrottleFields[i];
  const bool has_fields = nvml_
                              .Call({"nvmlDeviceGetFieldValues", "throttling between two readings"},
                                    card_, static_cast<int>(fields.size()), fields.data())
                              .ok();
  const double now = Uptime();
  const double nanoseconds = 1e9 * (now - std::exchange(throttle_uptime_, now));
  std::array<std::optional<double>, kNvmlThrottleFields.size()> shares;
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto time =
        has_fields && fields[i].result == 0 ? std::optional(fields[i].value) : std::nullopt;
    const std::optional<uint64_t> before = std::exchange(throttle_times_[i], time);
    if (time && before && *time >= *before && nanoseconds > 0)
      shares[i] = std::min(static_cast<double>(*time - *before) / nanoseconds, 1.0);
  }
  GpuThrottling throttling{
      .heat = std::max(shares[1], shares[2]), .power = shares[0], .supply = shares[3]};

  // Driver 535 gave this call its new name.
  constexpr const char* kNewName = "nvmlDeviceGetCurrentClocksEventReasons";
  const std::optional<uint64_t> reasons = nvml_.Get<uint64_t>(
      {nvml_.Has(kNewName) ? kNewName : "nvmlDeviceGetCurrentClocksThrottleReasons", "throttling"},
      card_);
  if (!reasons) return throttling;
  const auto share_of = [&reasons](std::optional<double> counted, uint64_t bits) {
    return counted > 0.0 || (*reasons & bits) == 0 ? counted.value_or(0) : 1;
  };
  return {.heat = share_of(throttling.heat, 0x20 | 0x40),
          .power = share_of(throttling.power, 0x4),
          .supply = share_of(throttling.supply, 0x80)};
}

std::optional<GpuProcesses> NvmlMeter::ListProcesses() const {
  constexpr auto kLists = std::to_array<GpuCall>(
      {{"nvmlDeviceGetComputeRunningProcesses_v2", "the GPU's processes"},
       {"nvmlDeviceGetGraphicsRunningProcesses_v2", "the processes that draw on the GPU"},
       {"nvmlDeviceGetMPSComputeRunningProcesses_v2", "the processes that use MPS"}});
  GpuProcesses processes;
  for (const GpuCall& call : kLists) {
    const auto listed = NvmlList<NvmlProcess>(16, [&](unsigned* count, NvmlProcess* entries) {
      return nvml_.Call(call, device_, count, entries);
    });
    if (!listed && &call == kLists.data()) return std::nullopt;
    for (const NvmlProcess& each : listed.value_or(std::vector<NvmlProcess>())) {
      GpuProcess& process = processes[static_cast<pid_t>(each.pid)];
      if (each.used_bytes != UINT64_MAX) process.memory_bytes = each.used_bytes;
      process.is_mps_client = &call == &kLists.back();
    }
  }
  return processes;
}

// The driver has samples only of the processes that were active.
void NvmlMeter::AddUtilizations(uint64_t since_microseconds, GpuProcesses& processes) const {
  const auto samples =
      NvmlList<NvmlProcessSample>(256, [&](unsigned* count, NvmlProcessSample* entries) {
        return nvml_.Call({"nvmlDeviceGetProcessUtilization", "each job's share of a shared GPU"},
                          device_, entries, count, since_microseconds);
      });
  if (!samples) return;
  std::map<pid_t, double> sums;
  std::map<pid_t, int> counts;
  int periods = 1;
  for (const NvmlProcessSample& sample : *samples) {
    const auto pid = static_cast<pid_t>(sample.pid);
    sums[pid] += std::min(sample.sm_percent, 100U) / 100.0;
    periods = std::max(periods, ++counts[pid]);
  }
  for (auto& [pid, process] : processes) process.utilization = sums[pid] / periods;
}

void NvmlMeter::Read(GpuReading& reading) {
  constexpr unsigned kSmClock = 1;
  NvmlMemory memory;
  const absl::Status has_memory = nvml_.Call(kNvmlGetMemory, device_, &memory);
  reading.is_lost = absl::IsDataLoss(has_memory);
  if (reading.is_lost) return;
  if (has_memory.ok()) reading.memory_used_bytes = memory.used;

  // NVML has no utilisation of a MIG slice, or of the processes on one.
  const bool is_whole = instance_ == kNvmlNoInstance;
  const uint64_t since_microseconds = sample_microseconds_;
  if (is_whole) ReadUtilization(reading);
  const NvmlCounters::Means means = counters_.Read();
  reading.counters = means.counters;
  if (!reading.utilization) reading.utilization = means.utilization;
  reading.processes = ListProcesses();
  if (is_whole && reading.processes && reading.processes->size() > 1)
    AddUtilizations(since_microseconds, *reading.processes);

  reading.throttling = ReadThrottling();
  reading.clock_mhz = nvml_.Get<unsigned>({"nvmlDeviceGetClockInfo", "the clock"}, card_, kSmClock);
  if (const auto milliwatts = nvml_.Get<unsigned>({"nvmlDeviceGetPowerUsage", "power"}, card_))
    reading.card_watts = *milliwatts / 1e3;
  if (const auto millijoules = nvml_.Get<uint64_t>(
          {"nvmlDeviceGetTotalEnergyConsumption", "power between two readings"}, card_))
    reading.card_joules = static_cast<double>(*millijoules) / 1e3;
}

}  // namespace jobtop
