// The recommendations of `jobtop summary --by name`, as configuration for a workflow manager.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "views/kinds.h"

namespace jobtop {

// Each returns the text of a file, or NotFound if none of the jobs came from that manager.
absl::StatusOr<std::string> SnakemakeProfile(const ShownKinds& shown);
absl::StatusOr<std::string> NextflowConfiguration(const ShownKinds& shown);

}  // namespace jobtop
