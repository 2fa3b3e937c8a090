#pragma once

#include "absl/status/status.h"
#include "common/config.h"

namespace jobtop {

// Serves the archive until `stop` is readable.
absl::Status ServeArchive(Config config, int stop);

}  // namespace jobtop
