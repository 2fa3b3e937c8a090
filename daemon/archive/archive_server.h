#pragma once

#include "absl/status/status.h"
#include "daemon/health/lifecycle.h"
#include "daemon/health/reloader.h"

namespace jobtop {

// Serves ArchiveService until it is told to stop.
absl::Status ServeArchive(Reloader& reloader, Lifecycle& lifecycle);

}  // namespace jobtop
