#pragma once

#include <vector>

#include "collectors/gpu/gpu_status.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Adds diagnoses that say which figures of the node's GPUs are unknown, and why. A node without
// GPUs gets none. `has_driver` says whether the kernel has a GPU's driver loaded.
void CheckGpus(bool is_enabled, bool has_driver, const GpuStatus& status,
               std::vector<v1::Diagnosis>& found);

}  // namespace jobtop
