#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/records/database.h"

namespace jobtop {

// Adds everything in `source`, an SQLite archive, to `target`, in many small transactions. What
// `target` has already stays, so a copy that was cut short can be run again, and daemons may use
// `target` meanwhile. `configured_cluster` is archive.cluster. Returns how many runs `source` has.
absl::StatusOr<int64_t> CopyTables(Database& source, Database& target,
                                   const std::string& configured_cluster, double now);

}  // namespace jobtop
