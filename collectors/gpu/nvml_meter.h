#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "collectors/gpu/gpu_library.h"
#include "collectors/gpu/nvml_calls.h"
#include "collectors/gpu/nvml_counters.h"

namespace jobtop {

// Reads the figures of one GPU or MIG slice. It must be destroyed before NVML is shut down.
class NvmlMeter {
 public:
  // For a whole card, `device` is `card` and `instance` is kNvmlNoInstance.
  NvmlMeter(const NvmlCaller& nvml, NvmlHandle card, NvmlHandle device, unsigned instance)
      : nvml_(nvml),
        card_(card),
        device_(device),
        instance_(instance),
        counters_(nvml, card, instance) {}

  NvmlHandle card() const { return card_; }
  unsigned instance() const { return instance_; }

  void Read(GpuReading& reading);

 private:
  // The nanoseconds for which the card has been throttled, in the order of kNvmlThrottleFields.
  using ThrottleTimes = std::array<std::optional<uint64_t>, 4>;

  std::optional<double> MeanOfNewSamples();
  void ReadUtilization(GpuReading& reading);
  GpuThrottling ReadThrottling();
  std::optional<GpuProcesses> ListProcesses() const;
  void AddUtilizations(uint64_t since_microseconds, GpuProcesses& processes) const;

  const NvmlCaller nvml_;
  NvmlHandle card_;
  NvmlHandle device_;
  const unsigned instance_;
  NvmlCounters counters_;
  // The time stamp of the newest sample of utilisation, on the driver's clock, and when it was
  // read.
  uint64_t sample_microseconds_ = 0;
  double sample_uptime_ = 0;
  ThrottleTimes throttle_times_;
  double throttle_uptime_ = 0;
};

}  // namespace jobtop
