// The ways in which Slurm spells jobs and steps.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Returns whether `text` is a SLUID, such as s8FXJCD3F9ZP00. Slurm 26.05 names a job's cgroup by
// its SLUID, from which the job's id cannot be derived.
bool IsSluid(absl::string_view text);

// Returns a step's number, or "batch", "extern" or "interactive", from any spelling of the step.
std::optional<std::string> ParseSlurmStep(absl::string_view text);

// Returns the number of tasks that an id such as "123_[4-9:2,12%2]" stands for. The result is empty
// for any other form of id.
std::optional<uint32_t> CountArrayTasks(absl::string_view id);

// Parses 123, 123_4, 123_[4-9%2], 123+1 or a SLUID, each with an optional ".STEP".
std::optional<JobReference> ParseSlurmJobId(absl::string_view typed);

}  // namespace jobtop
