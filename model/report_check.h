#pragma once

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// The report, unless it holds a figure that no node could have measured. Code that merges and shows
// reports relies on that: every real number is finite, and between -1e18 and 1e18.
absl::StatusOr<v1::NodeReport> CheckedReport(v1::NodeReport report);

}  // namespace jobtop
