// Finds out who owns the files in /dev/shm.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>

namespace jobtop {

// Returns the memory in the files below `folder` that were made since `since_time` and belong to
// none of `owners`. The search covers 500 files at most, and stays on the folder's file system.
uint64_t OthersNewFileBytes(const std::string& folder, const std::set<uid_t>& owners,
                            double since_time);

}  // namespace jobtop
