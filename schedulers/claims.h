// What the layouts share.
#pragma once

#include <string>

#include "collectors/procfs/proc_files.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

inline constexpr size_t kMaxClaimBytes = 256;

// "" if it is not set.
inline std::string ClaimedValue(absl::string_view environment, absl::string_view name) {
  return std::string(FindVariable(environment, name).value_or("").substr(0, kMaxClaimBytes));
}

inline v1::Claims BasicClaims(absl::string_view environment, absl::string_view name_variable) {
  v1::Claims claims;
  claims.set_name(ClaimedValue(environment, name_variable));
  claims.set_declines_summary(ClaimedValue(environment, "JOBTOP_SUMMARY") == "off");
  return claims;
}

}  // namespace jobtop
