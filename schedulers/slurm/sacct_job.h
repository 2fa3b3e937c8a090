// One run of a job in sacct's output: the job's row, and the rows of its steps.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "accounting/job_record.h"
#include "schedulers/slurm/sacct_steps.h"

namespace jobtop {

class SacctJob {
 public:
  // Starts again with a job's row. `id` is the row's id in its plain form.
  void Begin(const SacctRow& row, absl::string_view id, SacctValues& values);

  // Starts again with the row of a step whose job has no row of its own. The step has yet to be
  // added.
  void BeginWithStep(const SacctRow& row, absl::string_view id, SacctValues& values);

  // `name` is what follows the dot in the step's id.
  void AddStep(const SacctRow& row, absl::string_view name, SacctValues& values);
  void AddStepsOf(const SacctJob& other);

  // Adds up the steps. The functions below need this to have been called.
  void End();

  const std::string& id() const { return id_; }
  const KeptSacctRow& row() const { return row_; }
  v1::JobState state() const { return state_; }

  // The record points into this object.
  JobRecord Record() const;
  std::vector<ProgramTime> Programs() const;
  v1::Facts Facts() const;

 private:
  void ReadTimes(const SacctRow& row, SacctValues& values);
  void ReadAllocation(const SacctRow& row, SacctValues& values);
  void ReadState(const SacctRow& row, SacctValues& values);
  void TakeTimesFromSteps();
  void DescribeRequest(v1::Facts& facts) const;

  // Everything here starts afresh for each job. A number is 0 if it is unknown.
  struct Figures {
    std::optional<double> submit_time, eligible_time, start_time, end_time;
    std::optional<double> wall_seconds, time_limit_seconds, cpu_seconds, energy_joules;
    uint32_t cpus = 0;
    uint32_t nodes = 0;
    uint64_t memory_bytes = 0;
    bool memory_is_per_cpu = false;
    std::optional<uint32_t> gpus;
    bool has_gpu_slices = false;
    std::optional<double> gpu_utilization;
    bool is_resized = false;
    bool has_only_steps = false;
    StepTotals totals;
  };

  std::string id_;
  KeptSacctRow row_;
  v1::JobState state_ = v1::JOB_STATE_UNSPECIFIED;
  Figures figures_;
  std::vector<SacctStep> steps_;
  std::string script_host_;
};

}  // namespace jobtop
