#pragma once

#include <cstdint>

#include "probe/snapshot/process_snapshot.h"

namespace jobtop {

// Returns a hash of some of the shared memory through which a process passes MPI's messages, or 0
// if it has no MPI. Each message changes that memory, whereas a rank that waits only reads it.
// Only pages that the process has in use are read, so nothing is allocated for it.
// `page_map` is /proc/PID/pagemap. Opened by root, it tells physical addresses, so it must be
// closed before the worker becomes the job's owner.
uint64_t HashMessageBuffers(const ProcessSnapshot& process, const UniqueFd& page_map);

}  // namespace jobtop
