// The pages of a view of the whole cluster. An `overview` must be the snapshot's own.
#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// Says how many jobs there are, and how much of the cluster is allocated and is working.
Lines OverviewHeader(const LiveSnapshot& snapshot, const Overview& overview, size_t width);

// A table with a row for each running job, or for each fold. It points into `snapshot`.
Listing OverviewListing(const LiveSnapshot& snapshot, const Overview& overview,
                        const ViewState& state, size_t width);

// The snapshot's own warnings, and then those of the first jobs that the state chooses.
std::vector<LiveWarning> OverviewWarnings(const LiveSnapshot& snapshot, const ViewState& state);

}  // namespace jobtop
