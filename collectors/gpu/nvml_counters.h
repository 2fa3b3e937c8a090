#pragma once

#include <array>
#include <optional>

#include "collectors/gpu/gpu_library.h"
#include "collectors/gpu/nvml_calls.h"

namespace jobtop {

// Reads the performance counters of one GPU or MIG slice, which Hopper and later cards have. NVML
// calls them GPM. Unlike DCGM's, they leave the profiling counters to users.
class NvmlCounters {
 public:
  struct Means {
    GpuCounters counters;
    std::optional<double> utilization;
  };

  // `instance` is kNvmlNoInstance for a whole card.
  NvmlCounters(NvmlCaller nvml, NvmlHandle card, unsigned instance);
  ~NvmlCounters();
  NvmlCounters(const NvmlCounters&) = delete;
  NvmlCounters& operator=(const NvmlCounters&) = delete;

  // Returns the means since the last call. The first call has none.
  Means Read();

 private:
  Means Compare() const;

  const NvmlCaller nvml_;
  NvmlHandle card_;
  const unsigned instance_;
  std::array<NvmlHandle, 2> samples_{};  // The older and the newer. Null without the counters.
  std::optional<double> sample_uptime_;  // When the newer sample was taken.
  Means means_;
};

}  // namespace jobtop
