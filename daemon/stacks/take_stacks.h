// Takes the stacks of one job's threads on this node, through jobtop-probe.
#pragma once

#include <cstdint>
#include <map>

#include "absl/status/statusor.h"
#include "daemon/records/live_parts.h"
#include "jobtop/v1/stack.pb.h"

namespace jobtop {

// Taking stacks never lasts much longer than this. Whatever is unfinished by then has a problem
// in place of its frames.
inline constexpr double kMaxStackSeconds = 4;

struct TakenStacks {
  v1::Stacks stacks;
  // By pid, a hash of the stack memory and the registers of the program's own calls in the
  // process's main thread. It stays the same while the thread stays in one call of a library.
  // Two calls of a loop nearly always differ in it, if only by the loop's counter. For a rank,
  // the hash also changes with the messages in MPI's shared memory. Processes
  // whose stack could not be unwound that far have no entry.
  std::map<uint32_t, uint64_t> fingerprints;
};

// `record` must have its processes. Only the processes of the job's owner are looked at, and none
// is stopped, signalled or traced. Thread-safe, and blocks for up to kMaxStackSeconds.
absl::StatusOr<TakenStacks> TakeStacks(const PartRecord& record);

}  // namespace jobtop
