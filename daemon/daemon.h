#pragma once

#include "absl/status/status.h"
#include "daemon/options.h"

namespace jobtop {

// Samples and serves until SIGTERM or SIGINT or, under `jobtop run`, until the channel closes. Call
// it before the process has other threads.
absl::Status RunDaemon(const DaemonOptions& options);

}  // namespace jobtop
