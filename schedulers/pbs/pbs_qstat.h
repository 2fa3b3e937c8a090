#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Reads `qstat -f` as text, as PBS's JSON or as Torque's XML. An array's own entry is left out if
// its tasks are listed, and so is a task of which the server knows only that it has run.
absl::StatusOr<std::vector<v1::Facts>> ParsePbsQstat(absl::string_view output, double now);

}  // namespace jobtop
