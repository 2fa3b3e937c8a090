// Reading what a job's environment says of the job. The job's owner can set any of it.
#pragma once

#include <string>

#include "collectors/procfs/proc_files.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

inline constexpr size_t kMaxJobVariableBytes = 256;

// Returns the start of a variable's value, or "" if it is not set. `environment` has the form of
// /proc/PID/environ.
inline std::string JobVariable(absl::string_view environment, absl::string_view name) {
  return std::string(FindVariable(environment, name).value_or("").substr(0, kMaxJobVariableBytes));
}

// Returns what is read in the same way under every scheduler: the job's name, and whether its owner
// has turned the summary or the profile off.
inline v1::Claims CommonClaims(absl::string_view environment, absl::string_view name_variable) {
  v1::Claims claims;
  claims.set_name(JobVariable(environment, name_variable));
  claims.set_declines_summary(JobVariable(environment, "JOBTOP_SUMMARY") == "off");
  claims.set_declines_profile(JobVariable(environment, "JOBTOP_PROFILE") == "off");
  return claims;
}

}  // namespace jobtop
