// Finds the files on disk that a process has open for reading.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <utility>

#include "collectors/procfs/proc_fs.h"

namespace jobtop {

using FileId = std::pair<dev_t, ino_t>;

// A cache of whether each device keeps its files in memory, as tmpfs does.
using MemoryDevices = std::map<dev_t, bool>;

// Returns the size of each regular file among the process's first 256 descriptors, except for files
// that are kept in memory. The function neither opens a file nor learns its name. A dead file
// server can stall it.
std::map<FileId, uint64_t> ReadOpenFiles(const ProcFs& proc, pid_t pid, MemoryDevices& devices);

}  // namespace jobtop
