#pragma once

#include "absl/status/status.h"
#include "common/config.h"

namespace jobtop {

// Runs `jobtopd --archive --copy-to-database`, which copies the SQLite archive in archive.directory
// into archive.database. It prints the outcome on standard output.
absl::Status CopyArchiveToDatabase(const Config::Archive& config);

}  // namespace jobtop
