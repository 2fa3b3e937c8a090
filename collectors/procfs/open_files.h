// The files on disk that a process has open for reading.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <utility>

#include "collectors/procfs/proc_fs.h"

namespace jobtop {

using FileId = std::pair<dev_t, ino_t>;

// Whether a device's files are kept in memory, as those of tmpfs are, for those that have been met.
using MemoryDevices = std::map<dev_t, bool>;

// Gives the size of each regular file among the process's first 256 descriptors, without those that
// are kept in memory. It neither opens a file nor learns its name. A dead file server can stall it.
std::map<FileId, uint64_t> ReadOpenFiles(const ProcFs& proc, pid_t pid, MemoryDevices& devices);

}  // namespace jobtop
