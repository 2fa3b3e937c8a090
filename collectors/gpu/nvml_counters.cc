#include "collectors/gpu/nvml_counters.h"

#include <algorithm>
#include <memory>

#include "common/clock.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr const char* kSmActivity = "SM activity";

struct NvmlGpmSupport {
  unsigned version = 1, is_supported = 0;
};
struct NvmlGpmMetric {
  unsigned id = 0;
  int result = 0;
  double value = 0;
  std::array<const char*, 3> names{};
};
// The array has grown from 98 entries to 333 with no change of `version`, so there is room to
// spare.
struct NvmlGpmRequest {
  unsigned version = 1, count = 0;
  NvmlHandle older = nullptr, newer = nullptr;
  std::array<NvmlGpmMetric, 1024> metrics{};
};

}  // namespace

NvmlCounters::NvmlCounters(NvmlCaller nvml, NvmlHandle card, unsigned instance)
    : nvml_(std::move(nvml)), card_(card), instance_(instance) {
  constexpr GpuCall kQuery{"nvmlGpmQueryDeviceSupport", kSmActivity};
  constexpr int kNotSupported = 3;
  const std::optional<NvmlGpmSupport> support = nvml_.Get<NvmlGpmSupport>(kQuery, card_);
  if (!support || !nvml_.Check(kQuery, support->is_supported != 0 ? 0 : kNotSupported)) return;
  for (NvmlHandle& sample : samples_)
    sample = nvml_.Get<NvmlHandle>({"nvmlGpmSampleAlloc", kSmActivity}).value_or(nullptr);
}

NvmlCounters::~NvmlCounters() {
  for (NvmlHandle sample : samples_) {
    if (sample != nullptr) nvml_.Call({"nvmlGpmSampleFree", kSmActivity}, sample).IgnoreError();
  }
}

NvmlCounters::Means NvmlCounters::Read() {
  // The driver renews the counters every tenth of a second, so closer samples say nothing new.
  constexpr double kLeastGapSeconds = 0.15;
  const bool is_too_soon = sample_uptime_ && Uptime() - *sample_uptime_ < kLeastGapSeconds;
  if (std::ranges::count(samples_, nullptr) > 0 || is_too_soon) return means_;
  std::swap(samples_[0], samples_[1]);
  const absl::Status taken =
      instance_ == kNvmlNoInstance
          ? nvml_.Call({"nvmlGpmSampleGet", kSmActivity}, card_, samples_[1])
          : nvml_.Call({"nvmlGpmMigSampleGet", kSmActivity}, card_, instance_, samples_[1]);
  means_ = taken.ok() && sample_uptime_ ? Compare() : Means();
  sample_uptime_ = taken.ok() ? std::optional(Uptime()) : std::nullopt;
  return means_;
}

NvmlCounters::Means NvmlCounters::Compare() const {
  struct Wanted {
    unsigned id;
    GpuCall call;
    std::optional<double>& target;
    bool is_percent = true;  // The others are in MiB/s.
  };
  Means means;
  GpuCounters& counters = means.counters;
  const auto wanted = std::to_array<Wanted>(
      {{1, {"GPM metric 1", "the utilisation of slices"}, means.utilization},
       {2, {"GPM metric 2", kSmActivity}, counters.sm_activity},
       {3, {"GPM metric 3", "SM occupancy"}, counters.sm_occupancy},
       {5, {"GPM metric 5", "tensor activity"}, counters.tensor_activity},
       {10, {"GPM metric 10", "memory bandwidth"}, counters.memory_bandwidth},
       {60, {"GPM metric 60", "NVLink traffic"}, counters.nvlink_received_bytes_per_second, false},
       {61, {"GPM metric 61", "NVLink traffic"}, counters.nvlink_sent_bytes_per_second, false}});
  const auto request = std::make_unique<NvmlGpmRequest>();
  request->count = wanted.size();
  request->older = samples_[0];
  request->newer = samples_[1];
  for (size_t i = 0; i < wanted.size(); ++i) request->metrics[i].id = wanted[i].id;
  if (!nvml_.Call({"nvmlGpmMetricsGet", kSmActivity}, request.get()).ok()) return means;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double value = request->metrics[i].value;
    // Counters that were reset between the samples give absurd values, or not a number.
    const bool is_possible = value >= 0 && value <= (wanted[i].is_percent ? 105 : 1e8);
    if (nvml_.Check(wanted[i].call, request->metrics[i].result) && is_possible)
      wanted[i].target = wanted[i].is_percent ? std::min(value / 100, 1.0) : value * kMiB;
  }
  return means;
}

}  // namespace jobtop
