// What the steps in sacct's output say of their job as a whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schedulers/slurm/sacct_values.h"

namespace jobtop {

// One step's row. Amounts are summed over its tasks, and are 0 where sacct has none.
struct SacctStep {
  std::string program;  // The step's name, which srun takes from its command. Empty for the script.
  std::optional<double> start_time;
  std::optional<double> end_time;
  std::optional<double> seconds;
  std::optional<uint32_t> tasks;
  uint32_t cpus = 0;
  double cpu_seconds = 0;
  uint64_t memory_bytes = 0;
  bool memory_is_of_one_task = false;  // The step may have had more tasks, as large as that one.
  double gpu_percent = 0;              // 100 for each GPU that was always busy.
  bool used_gpu_memory = false;
  bool ran_out_of_memory = false;
  // The row has such a figure, but it cannot be read. The job's total would be too low without it.
  bool lost_cpu_time = false;
  bool lost_memory = false;
};

// Reads a step. `name` is what follows the dot in its id, and is empty for the row of a job, which
// can have figures of its own.
SacctStep ReadSacctStep(const SacctRow& row, absl::string_view name, SacctValues& values);

// What a job used. A figure is empty or 0 if it is unknown.
struct StepTotals {
  std::optional<double> cpu_seconds;
  uint64_t memory_peak_bytes = 0;
  uint64_t memory_peak_upper_bytes = 0;
  uint64_t oom_kills = 0;
  std::optional<double> busy_gpu_seconds;
  uint32_t most_tasks = 0;
};

// Adds up the steps of a job that had `cpus` for `wall_seconds`. Either is 0 if it is unknown.
StepTotals AddUpSteps(const std::vector<SacctStep>& steps, uint32_t cpus, double wall_seconds);

}  // namespace jobtop
