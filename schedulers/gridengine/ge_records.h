// Grid Engine's accounting records.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/values.h"

namespace jobtop {

// Parses `qacct -j` into an entry for each run, with the records of its parallel tasks added to it.
absl::StatusOr<std::vector<v1::Facts>> ParseQacct(absl::string_view text);

// Joins records, whose fields have qacct's names, into runs in the same way.
std::vector<v1::Facts> JoinGeRecords(const std::vector<JobFields>& records);

}  // namespace jobtop
