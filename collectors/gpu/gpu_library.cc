#include "collectors/gpu/gpu_library.h"

#include <array>

#include "collectors/gpu/amd.h"
#include "collectors/gpu/nvml.h"

namespace jobtop {

absl::StatusOr<std::unique_ptr<GpuLibrary>> OpenGpuLibrary(const KernelRoots& roots,
                                                           const std::shared_ptr<GpuCalls>& calls) {
  constexpr std::array kVendors = {MakeNvmlLibrary, MakeAmdLibrary};
  absl::Status failure;
  for (const auto make : kVendors) {
    std::unique_ptr<GpuLibrary> library = make(roots, calls);
    const absl::Status attached = library->Attach({});
    if (attached.ok()) return library;
    if (failure.ok() || (absl::IsNotFound(failure) && !absl::IsNotFound(attached)))
      failure = attached;
  }
  return failure;
}

}  // namespace jobtop
