#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jobtop/v1/run.pb.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// The CPU time that a run spent in one program.
struct ProgramTime {
  absl::string_view name;
  double cpu_seconds = 0;
};

// One finished run of a job, with just what a usage report needs. Its texts point into whatever it
// was read from. Plain numbers are 0 where they are not known.
struct JobRecord {
  absl::string_view job_id;  // The id as users write it.
  // Set by a format that writes a job's id both with and without its server's name, so that two
  // records of one run are recognised.
  absl::string_view id_without_server;
  bool is_id_cut = false;  // The end of the id is missing, so other jobs can have the same text.

  // These say which runs are of one job. ReadAccounting numbers its jobs from 0, and the archive
  // knows which run of each job was the first.
  std::optional<uint32_t> job_number;
  bool is_first_run = true;

  absl::string_view cluster;
  absl::string_view user;
  absl::string_view group;
  absl::string_view account;
  absl::string_view queue;
  absl::string_view fault;  // The id of the advice rule that applies first, or "".
  v1::JobState state = v1::JOB_STATE_ENDED;
  uint32_t tasks = 1;  // The number of an array's tasks that the record stands for.
  uint32_t cpus = 0;
  uint32_t nodes = 0;
  double submit_time = 0;
  double eligible_time = 0;
  double start_time = 0;
  double end_time = 0;
  std::optional<double> wall_seconds;
  double time_limit_seconds = 0;
  std::optional<double> cpu_seconds;
  uint64_t memory_peak_bytes = 0;
  uint64_t memory_peak_upper_bytes = 0;  // 0 unless the peak is in doubt.
  uint64_t memory_limit_bytes = 0;
  std::optional<double> gpus;            // A GPU that jobs shared counts as a fraction.
  std::optional<double> gpu_efficiency;  // The share of those GPUs that the run used.
  std::optional<double> energy_joules;
  std::optional<double> gpu_energy_joules;
  absl::Span<const ProgramTime> programs;  // Set only if RecordField::kPrograms is needed.

  // Only the memory above this is known to have been unused.
  uint64_t most_memory_bytes() const {
    return std::max(memory_peak_bytes, memory_peak_upper_bytes);
  }
};

// Receives a record, and a function that builds the run's full facts, which costs much more. Both
// are valid only during the call.
using RecordSink = std::function<void(const JobRecord&, const std::function<v1::Facts()>&)>;

// Passes a job to `sink` if it has ended, with the usage that the scheduler measured.
void EmitFacts(const v1::Facts& facts, const SchedulerTraits& scheduler, const RecordSink& sink);

// Returns the id of the first advice rule that the record's totals alone trigger at the default
// thresholds, or "".
absl::string_view GuessFault(const JobRecord& record);

// Returns a run whose usage is what the scheduler measured.
v1::Run RunOfRecord(const v1::Facts& facts, const SchedulerTraits& scheduler);

}  // namespace jobtop
