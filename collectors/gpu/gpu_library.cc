#include "collectors/gpu/gpu_library.h"

#include <array>

#include "collectors/gpu/nvml.h"

namespace jobtop {

std::unique_ptr<GpuLibrary> OpenGpuLibrary() {
  constexpr std::array kVendors = {OpenNvml};
  for (const auto open : kVendors) {
    if (std::unique_ptr<GpuLibrary> library = open()) return library;
  }
  return nullptr;
}

}  // namespace jobtop
