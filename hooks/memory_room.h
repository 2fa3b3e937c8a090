#pragma once

namespace jobtop {

// Returns false if a memory cgroup of this process is so close to its limit that the kernel might
// kill something to make room for `jobtop`. The scheduler would then say that the job ran out of
// memory.
bool HasRoomForSummary();

}  // namespace jobtop
