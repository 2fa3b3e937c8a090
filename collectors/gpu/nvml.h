#pragma once

#include <memory>

#include "collectors/gpu/gpu_library.h"

namespace jobtop {

// Returns a reader of NVIDIA's GPUs, which loads their management library, NVML, at run time.
std::unique_ptr<GpuLibrary> MakeNvmlLibrary(const KernelRoots& roots,
                                            std::shared_ptr<GpuCalls> calls);

}  // namespace jobtop
