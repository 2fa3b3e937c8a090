// What the kernel tells of GPUs. Nothing here opens or waits for a GPU's driver.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>

#include "collectors/paths.h"

namespace jobtop {

// Whether the kernel has NVIDIA's or AMD's driver loaded.
bool HasGpuDriver(const KernelRoots& roots);

// Returns the GpuIdentity::device_number of each GPU whose device file the process has open.
std::set<uint32_t> GpuDevicesOpenedBy(const KernelRoots& roots, pid_t pid);

// Whether this process is in a pid namespace of its own, as in a container. A driver may then list
// processes by numbers that mean nothing here.
bool HasOwnPidNamespace(const KernelRoots& roots);

}  // namespace jobtop
