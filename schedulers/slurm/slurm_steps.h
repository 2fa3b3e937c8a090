// What the steps in sacct's output say of their job as a whole.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// One step's row. Amounts are summed over its tasks, and are 0 where sacct has none.
struct SacctStep {
  std::optional<double> start_time;
  std::optional<double> end_time;
  std::optional<double> seconds;
  uint32_t tasks = 1;
  double cpu_seconds = 0;          // The column TotalCPU.
  double sampled_cpu_seconds = 0;  // The CPU time in the column TRESUsageInTot.
  uint64_t memory_bytes = 0;
  double gpu_percent = 0;  // 100 for each GPU that was always busy.
  bool used_gpu_memory = false;
  bool ran_out_of_memory = false;
};

// Sets the job's accounted usage and, where the steps show it, its number of tasks.
void AddUpSteps(const std::vector<SacctStep>& steps, v1::Facts& job);

}  // namespace jobtop
