#include "schedulers/slurm/slurm_steps.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/whole_number.h"

namespace jobtop {
namespace {

// Returns the highest sum of the peaks of steps that ran at the same time. A step whose times are
// not known may have run beside any other.
double MostMemoryAtOnce(const std::vector<SacctStep>& steps) {
  std::vector<std::pair<double, double>> changes;
  for (const SacctStep& step : steps) {
    const auto bytes = static_cast<double>(step.memory_bytes);
    changes.emplace_back(step.start_time.value_or(0), bytes);
    if (!step.start_time || (!step.end_time && !step.seconds)) continue;
    const double end = step.end_time.value_or(*step.start_time + step.seconds.value_or(0));
    // Times are whole seconds, so a brief step starts and ends at the same one.
    changes.emplace_back(std::max(end, *step.start_time + 0.5), -bytes);
  }
  std::ranges::sort(changes);
  double level = 0;
  double most = 0;
  for (const std::pair<double, double>& change : changes) {
    level += change.second;
    most = std::max(most, level);
  }
  return most;
}

void AddStepMemory(const std::vector<SacctStep>& steps, v1::Facts& job) {
  uint64_t largest = 0;
  for (const SacctStep& step : steps) largest = std::max(largest, step.memory_bytes);
  if (const auto kills = std::ranges::count_if(steps, &SacctStep::ran_out_of_memory); kills > 0)
    job.mutable_accounted()->set_oom_kills(kills);
  if (largest == 0) return;
  job.mutable_accounted()->set_memory_peak_bytes(largest);
  // With jobacct_gather/cgroup on cgroup v2, MaxRSS includes page cache. A record does not say how
  // it was measured.
  job.set_accounted_includes_cache(true);
  auto upper = WholeNumber<uint64_t>(MostMemoryAtOnce(steps));
  if (job.allocation().has_memory_bytes()) upper = std::min(upper, job.allocation().memory_bytes());
  if (upper > largest) job.mutable_accounted()->set_memory_peak_upper_bytes(upper);
}

void AddStepCpuTime(const std::vector<SacctStep>& steps, v1::Facts& job) {
  // A job's row holds the sum of its steps, where it holds anything.
  if (job.accounted().cpu_seconds() > 0) return;
  double seconds = 0;
  for (const SacctStep& step : steps)
    seconds += step.cpu_seconds > 0 ? step.cpu_seconds : step.sampled_cpu_seconds;
  if (seconds > 0) return job.mutable_accounted()->set_cpu_seconds(seconds);
  // TotalCPU counts milliseconds, so for a job that ran, 0 means that it was not recorded.
  if (job.wall_seconds() > 0 && job.has_accounted()) job.mutable_accounted()->clear_cpu_seconds();
}

void AddStepGpuUse(const std::vector<SacctStep>& steps, v1::Facts& job) {
  // NVML has no utilisation for a MIG slice, such as "1g.10gb", and Slurm records 0 for it.
  const bool has_slices = absl::StrContains(job.gpu_type(), "g.");
  if (job.gpu_count() == 0 || has_slices || !(job.wall_seconds() > 0)) return;
  double busy_seconds = 0;
  bool was_measured = false;
  for (const SacctStep& step : steps) {
    busy_seconds += step.gpu_percent / 100 * step.seconds.value_or(job.wall_seconds());
    // A site that does not measure its GPUs records 0 for both.
    was_measured = was_measured || step.gpu_percent > 0 || step.used_gpu_memory;
  }
  if (was_measured)
    job.set_accounted_gpu_utilization(
        std::min(busy_seconds / job.wall_seconds() / job.gpu_count(), 1.0));
}

}  // namespace

void AddUpSteps(const std::vector<SacctStep>& steps, v1::Facts& job) {
  AddStepCpuTime(steps, job);
  AddStepMemory(steps, job);
  AddStepGpuUse(steps, job);
  // sacct counts the tasks of steps, not those that the job asked for, and mpirun starts its ranks
  // with a step of one task on each node, or with no step. So only a step that has a task for each
  // of the job's CPUs shows the job's number of tasks.
  uint32_t tasks = 0;
  for (const SacctStep& step : steps) tasks = std::max(tasks, step.tasks);
  if (tasks == job.allocation().cpus()) {
    job.mutable_request()->set_tasks(tasks);
    job.mutable_request()->set_cpus_per_task(1);
  }
}

}  // namespace jobtop
