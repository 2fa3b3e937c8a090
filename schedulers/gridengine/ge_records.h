// Grid Engine's accounting records.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/values.h"

namespace jobtop {

// `qacct -j`: one entry for each run, with the records of its parallel tasks added to it.
absl::StatusOr<std::vector<v1::Facts>> ParseQacct(absl::string_view text);

// The same from records with qacct's names.
std::vector<v1::Facts> JoinGeRecords(const std::vector<JobFields>& records);

}  // namespace jobtop
