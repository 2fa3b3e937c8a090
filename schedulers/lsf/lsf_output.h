// Parsers for what LSF's commands print.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/units.h"
#include "schedulers/values.h"

namespace jobtop {

inline constexpr const char* kBjobsFields =
    "jobid jobindex stat user user_group queue job_name proj_name exec_host slots nreq_slot "
    "submit_time start_time "
    "finish_time run_time runtimelimit exit_code exit_reason pend_reason cpu_used max_mem "
    "effective_resreq "
    "combined_resreq exec_cwd interactive output_file error_file";

// What a site's numbers for memory mean.
struct LsfMemoryRules {
  uint64_t unit_bytes = kMiB;
  bool per_task = false;
};

// Returns "42", or "42[2]" for an index above 0.
std::optional<std::string> LsfJobId(absl::string_view number, absl::string_view index);

// Reads `bjobs -json`, or the long form of bjobs or bacct.
absl::StatusOr<std::vector<v1::Facts>> ParseBjobs(absl::string_view output, LsfMemoryRules rules,
                                                  double now);

// Returns whether `text` is LSF's answer that no job matches the query.
bool SaysNoLsfJob(absl::string_view text);

// Reads `bhosts -w`. A host that is closed to new jobs is still up.
absl::StatusOr<std::vector<SchedulerHost>> ParseBhosts(absl::string_view output);

// Returns the facts of a job. `fields` have the names in bjobs's JSON. The state is left
// unspecified if it is not known.
v1::Facts LsfFacts(const JobFields& fields, LsfMemoryRules rules, double now);

}  // namespace jobtop
