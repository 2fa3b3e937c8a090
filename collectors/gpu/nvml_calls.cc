#include "collectors/gpu/nvml_calls.h"

#include "absl/strings/str_cat.h"

namespace jobtop {

absl::Status NvmlCaller::StatusOf(GpuCall call, int result) const {
  enum NvmlReturn : uint8_t {
    kSuccess = 0,
    kNotSupported = 3,
    kNotFound = 6,
    kInsufficientSize = 7,
    kTimeout = 10,
    kGpuIsLost = 15,
    kBlockedBySystem = 17,
  };
  switch (result == kTimeout && call.may_time_out ? kNotFound : result) {
    case kSuccess:
      return absl::OkStatus();
    case kNotSupported:
      return absl::UnimplementedError("the card does not support it");
    case kNotFound:
      return absl::NotFoundError("the driver has nothing to return");
    case kInsufficientSize:
      return absl::OutOfRangeError("the answer is too long");
    case kGpuIsLost:
      return absl::DataLossError("the GPU has fallen off the bus");
    case kBlockedBySystem:
      return absl::PermissionDeniedError("a cgroup keeps jobtopd from the GPU's device file");
    default:
      break;
  }
  const auto describe = reinterpret_cast<const char* (*)(int)>(dlsym(library_, "nvmlErrorString"));
  return absl::InternalError(absl::StrCat(
      "NVML's error ", result, describe == nullptr ? "" : absl::StrCat(", ", describe(result))));
}

}  // namespace jobtop
