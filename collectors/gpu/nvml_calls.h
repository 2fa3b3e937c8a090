// Calls NVML's functions by name, so that jobtop builds without NVIDIA's headers and runs with any
// driver. The types here and in the callers follow nvml.h, API version 13.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <optional>

#include "collectors/gpu/gpu_calls.h"

namespace jobtop {

// A device, a set of events or a sample of counters.
using NvmlHandle = void*;

// The number of no GPU instance, which NVML gives for a card without MIG.
inline constexpr unsigned kNvmlNoInstance = UINT32_MAX;

// Makes the calls that concern one card, or the whole driver. It is cheap to copy.
class NvmlCaller {
 public:
  NvmlCaller(void* library, std::shared_ptr<GpuCalls> calls, int gpu = GpuCalls::kNoGpu)
      : library_(library), calls_(std::move(calls)), gpu_(gpu) {}

  NvmlCaller ForCard(unsigned index) const { return {library_, calls_, static_cast<int>(index)}; }

  bool Has(const char* name) const { return dlsym(library_, name) != nullptr; }

  // The arguments must have exactly the types that nvml.h gives. The error is NotFound if there is
  // nothing to return, OutOfRange if a buffer is too small, Unimplemented if the card does not
  // support the call, and DataLoss if the card is lost.
  template <typename... Arguments>
  absl::Status Call(GpuCall call, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, call.name));
    return calls_->Make(call, gpu_, [&] {
      return function == nullptr ? absl::FailedPreconditionError("the driver is too old to have it")
                                 : StatusOf(call, function(arguments...));
    });
  }

  // Makes a call whose last parameter receives the result.
  template <typename T, typename... Arguments>
  std::optional<T> Get(GpuCall call, Arguments... arguments) const {
    T value{};
    return Call(call, arguments..., &value).ok() ? std::optional(value) : std::nullopt;
  }

  // Records the nvmlReturn_t that one part of an answer has, and returns whether it is a success.
  bool Check(GpuCall call, int result) const {
    return calls_->Make(call, gpu_, [&] { return StatusOf(call, result); }).ok();
  }

 private:
  absl::Status StatusOf(GpuCall call, int result) const;

  void* library_;
  std::shared_ptr<GpuCalls> calls_;
  int gpu_;
};

struct NvmlMemory {
  uint64_t total = 0, free = 0, used = 0;
};
inline constexpr GpuCall kNvmlGetMemory{"nvmlDeviceGetMemoryInfo", "GPU memory"};

}  // namespace jobtop
