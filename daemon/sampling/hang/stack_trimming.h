#pragma once

#include <cstddef>

#include "common/units.h"
#include "jobtop/v1/stack.pb.h"

namespace jobtop {

// Kept stacks go into every checkpoint and into the archive, so one taking may fill only this much.
inline constexpr size_t kMaxKeptStackBytes = 12 * kKiB;

// Returns as much of `stacks` as fits. Main threads come before other threads, and ranks before
// other processes. Of those alike, the largest group is kept first, and then the odd ones.
v1::Stacks TrimmedForKeeping(v1::Stacks stacks, v1::StackReason reason);

}  // namespace jobtop
