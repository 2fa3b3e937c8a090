#pragma once

#include <memory>

#include "collectors/gpu/gpu_library.h"

namespace jobtop {

// Loads NVIDIA's management library. Returns null if it is not installed, or finds no GPU.
std::unique_ptr<GpuLibrary> OpenNvml();

}  // namespace jobtop
