// Guards the model against impossible numbers in a node's answer.
#pragma once

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Returns the report, or an error if it holds a figure that no node could have measured. Code that
// merges and shows reports relies on this check: every floating-point number is finite, and between
// -1e18 and 1e18.
absl::StatusOr<v1::NodeReport> CheckedReport(v1::NodeReport report);

}  // namespace jobtop
