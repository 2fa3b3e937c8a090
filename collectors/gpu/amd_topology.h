#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collectors/gpu/gpu_library.h"

namespace jobtop {

// One of AMD's GPUs, as programs see it: a card, one die of an MI250, or a partition of an MI300.
struct AmdGpu {
  GpuIdentity identity;
  uint64_t gpu_id = 0;  // The number by which the files of processes name it.
  // The folder of its PCI device, which all the partitions of a card share.
  std::string device_folder;
  // The hwmon folder that has its card's power, or "".
  std::string power_folder;
};

// Lists the GPUs in the topology of AMD's compute driver, KFD, in that driver's order.
std::vector<AmdGpu> ListAmdGpus(const KernelRoots& roots);

}  // namespace jobtop
