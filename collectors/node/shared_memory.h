// Who owns the files in /dev/shm.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>

namespace jobtop {

// The memory in files below `folder` that were made since `since_time` and belong to none of
// `owners`. It looks at 500 files at most, and stays on the folder's file system.
uint64_t OthersNewFileBytes(const std::string& folder, const std::set<uid_t>& owners,
                            double since_time);

}  // namespace jobtop
