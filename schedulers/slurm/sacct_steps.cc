#include "schedulers/slurm/sacct_steps.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/whole_number.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

// The figures of the column TRESUsageInTot, which are sums over the step's tasks.
struct SummedUse {
  std::optional<double> cpu_seconds;
  std::optional<uint64_t> memory_bytes;
};

SummedUse ReadSummedUse(absl::string_view list, SacctStep& step) {
  SummedUse use;
  ForEachTres(list, [&](absl::string_view name, absl::string_view value) {
    if (name == "cpu") use.cpu_seconds = ParseWrittenDuration(value);
    if (name == "mem") use.memory_bytes = ParseWrittenBytes(value, 1);
    if (name == "gres/gpuutil") step.gpu_percent = ParseAmount(value).value_or(0);
    if (name == "gres/gpumem") step.used_gpu_memory = ParseWrittenBytes(value, 1) > 0U;
  });
  return use;
}

void ReadStepCpuTime(const SacctRow& row, std::optional<double> sampled_seconds,
                     SacctValues& values, SacctStep& step) {
  const uint64_t unread = values.unread_count();
  step.cpu_seconds = values.Seconds(row, Sacct::kTotalCpu).value_or(0);
  if (step.cpu_seconds == 0) step.cpu_seconds = sampled_seconds.value_or(0);
  if (step.cpu_seconds == 0 && step.tasks)
    step.cpu_seconds = values.Seconds(row, Sacct::kAveCpu).value_or(0) * *step.tasks;
  step.lost_cpu_time = step.cpu_seconds == 0 && values.unread_count() > unread;
}

// Returns the most that steps which ran at the same time can have used. A step whose times are not
// known may have run beside any other.
double MostMemoryAtOnce(const std::vector<SacctStep>& steps, uint32_t job_cpus) {
  absl::InlinedVector<std::pair<double, double>, 8> changes;
  for (const SacctStep& step : steps) {
    if (step.memory_bytes == 0) continue;
    const uint32_t most_tasks = std::max(step.cpus > 0 ? step.cpus : job_cpus, 1U);
    const double bytes =
        static_cast<double>(step.memory_bytes) * (step.memory_is_of_one_task ? most_tasks : 1);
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

}  // namespace

SacctStep ReadSacctStep(const SacctRow& row, absl::string_view name, SacctValues& values) {
  SacctStep step;
  const SummedUse use = ReadSummedUse(row[Sacct::kTresUsageInTot], step);
  const bool is_of_srun = !name.empty() && absl::ascii_isdigit(name[0]);
  if (const std::optional<uint64_t> tasks = values.Count(row, Sacct::kNTasks); tasks > 0U)
    step.tasks = std::min<uint64_t>(tasks.value_or(0), UINT32_MAX);
  if (!step.tasks && !is_of_srun) step.tasks = 1;
  if (use.memory_bytes) {
    step.memory_bytes = *use.memory_bytes;
  } else {
    // MaxRSS is the peak of the step's largest task, and not of the whole step.
    const uint64_t unread = values.unread_count();
    step.memory_bytes = values.Bytes(row, Sacct::kMaxRss).value_or(0) * step.tasks.value_or(1);
    step.memory_is_of_one_task = !step.tasks;
    step.lost_memory = values.unread_count() > unread;
  }
  ReadStepCpuTime(row, use.cpu_seconds, values, step);
  if (name.empty()) return step;
  if (is_of_srun) step.program = std::string(row[Sacct::kJobName]);
  step.start_time = values.Time(row, Sacct::kStart);
  step.end_time = values.Time(row, Sacct::kEnd);
  step.seconds = values.Seconds(row, Sacct::kElapsed);
  if (!step.seconds) step.seconds = values.Count(row, Sacct::kElapsedRaw);
  const Sacct cpus = row[Sacct::kAllocCpus].empty() ? Sacct::kNCpus : Sacct::kAllocCpus;
  step.cpus = std::min<uint64_t>(values.Count(row, cpus).value_or(0), UINT32_MAX);
  step.ran_out_of_memory = absl::StartsWithIgnoreCase(row[Sacct::kState], "OUT_OF_ME");
  return step;
}

StepTotals AddUpSteps(const std::vector<SacctStep>& steps, uint32_t cpus, double wall_seconds) {
  StepTotals totals;
  double cpu_seconds = 0;
  double gpu_seconds = 0;
  bool measured_gpus = false;
  for (const SacctStep& step : steps) {
    cpu_seconds += step.cpu_seconds;
    totals.memory_peak_bytes = std::max(totals.memory_peak_bytes, step.memory_bytes);
    totals.oom_kills += step.ran_out_of_memory ? 1 : 0;
    totals.most_tasks = std::max(totals.most_tasks, step.tasks.value_or(1));
    gpu_seconds += step.gpu_percent / 100 * step.seconds.value_or(wall_seconds);
    // A site that does not measure its GPUs records 0 for both.
    measured_gpus = measured_gpus || step.gpu_percent > 0 || step.used_gpu_memory;
  }
  if (cpu_seconds > 0 && std::ranges::none_of(steps, &SacctStep::lost_cpu_time))
    totals.cpu_seconds = cpu_seconds;
  if (measured_gpus) totals.busy_gpu_seconds = gpu_seconds;
  if (std::ranges::any_of(steps, &SacctStep::lost_memory)) totals.memory_peak_bytes = 0;
  if (totals.memory_peak_bytes > 0)
    totals.memory_peak_upper_bytes = WholeNumber<uint64_t>(MostMemoryAtOnce(steps, cpus));
  return totals;
}

}  // namespace jobtop
