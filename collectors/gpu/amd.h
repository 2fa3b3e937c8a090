#pragma once

#include <memory>

#include "collectors/gpu/gpu_library.h"

namespace jobtop {

// Returns a reader of AMD's GPUs. It reads only sysfs, since opening /dev/kfd would make the daemon
// one of the GPUs' processes.
std::unique_ptr<GpuLibrary> MakeAmdLibrary(const KernelRoots& roots,
                                           std::shared_ptr<GpuCalls> calls);

}  // namespace jobtop
