// The ways in which Slurm spells jobs and steps.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Such as s8FXJCD3F9ZP00. Slurm 26.05 names cgroups by it, and the job id cannot be derived.
bool IsSluid(absl::string_view text);

// A number, "batch", "extern" or "interactive", from any spelling of one.
std::optional<std::string> ParseSlurmStep(absl::string_view text);

// How many tasks "123_[4-9:2,12%2]" stands for. Empty for any other form of id.
std::optional<uint32_t> CountArrayTasks(absl::string_view id);

// Takes 123, 123_4, 123_[4-9%2], 123+1 and a SLUID, each with an optional ".STEP".
std::optional<JobReference> ParseSlurmJobId(absl::string_view typed);

}  // namespace jobtop
