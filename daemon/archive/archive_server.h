#pragma once

#include "absl/status/status.h"
#include "daemon/health/lifecycle.h"
#include "daemon/health/reloader.h"

namespace jobtop {

// Serves ArchiveService until a signal stops the daemon.
absl::Status ServeArchive(Reloader& reloader, Lifecycle& lifecycle);

}  // namespace jobtop
