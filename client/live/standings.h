#pragma once

#include "model/report/live_snapshot.h"
#include "model/run_builder.h"

namespace jobtop {

// Adds each of the snapshot's running jobs to `overview`. `builder` must have built the runs.
void AddStandings(const LiveSnapshot& snapshot, const RunBuilder& builder, Overview& overview);

}  // namespace jobtop
