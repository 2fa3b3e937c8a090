// Descriptors that refer to one process, whatever becomes of its pid.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "common/posix.h"

namespace jobtop {

// The result is invalid if the process is gone, or if the system call is missing or forbidden.
UniqueFd OpenPidfd(pid_t pid);

// Returns the process's status in the form that wait(2) gives, once its parent has waited for it.
// Only Linux 6.15 and later keep that (fs/pidfs.c).
std::optional<uint32_t> ReadWaitStatus(const UniqueFd& pidfd);

}  // namespace jobtop
