// Finds the rank for which the others wait. Waiting ranks spin, so it is the one that does not.
#pragma once

#include <optional>

#include "model/report/live_snapshot.h"

namespace jobtop {

// True if the other ranks of `fold` wait in MPI, and `member` of that fold does not.
bool HoldsUpOthers(const v1::Process& member, const v1::ProcessFold& fold, const v1::Run& run);

// Returns the warning `straggler` for the snapshot's first run, which the snapshot must have.
std::optional<LiveWarning> FindStraggler(const LiveSnapshot& snapshot);

}  // namespace jobtop
