#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// The table of a job's processes. The least useful columns are left out if room is short.
Listing ProcessListing(const LiveSnapshot& snapshot, const ViewState& state, size_t width);

}  // namespace jobtop
