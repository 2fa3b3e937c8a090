#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// One finished attempt of a job, as a report needs it. It points into what it was read from.
// Numbers are 0 where they are not known.
struct JobRecord {
  // Whether it is the attempt with which its job is counted.
  enum class Count { kYes, kNo, kIfFirstSeen };

  absl::string_view job_id;  // As users write it.
  absl::string_view user;
  absl::string_view group;
  absl::string_view account;
  absl::string_view queue;
  absl::string_view fault;  // The id of a rule of advice.
  v1::JobState state = v1::JOB_STATE_ENDED;
  Count count = Count::kIfFirstSeen;
  uint32_t tasks = 1;  // Of an array, which it stands for.
  uint32_t cpus = 0;
  uint32_t nodes = 0;
  double eligible_time = 0;
  double start_time = 0;
  double end_time = 0;
  double wall_seconds = 0;
  double time_limit_seconds = 0;
  std::optional<double> cpu_seconds;
  uint64_t memory_peak_bytes = 0;
  uint64_t memory_limit_bytes = 0;
};

// The record lasts through the call. The function gives all that its source says of the job.
using RecordSink = std::function<void(const JobRecord&, const std::function<v1::Facts()>&)>;

// With the usage that the scheduler measured, and a guess at the fault.
JobRecord RecordOf(const v1::Facts& facts);

// Passes on a job that has ended.
void EmitFacts(const v1::Facts& facts, const RecordSink& sink);

// The first fault that totals alone show, by the default thresholds of advice.
absl::string_view GuessFault(const JobRecord& record);

// A run whose usage is the scheduler's.
v1::Run RunOfRecord(const v1::Facts& facts);

}  // namespace jobtop
