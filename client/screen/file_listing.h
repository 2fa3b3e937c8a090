// The page of one process's open files. Its focus must name that process.
#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// The lines above the list: the process, what it waits for, and what the list cannot show.
Lines FileHeadlines(const LiveSnapshot& snapshot, const ViewState& state, size_t width);

Listing FileListing(const LiveSnapshot& snapshot, const ViewState& state, size_t width);

}  // namespace jobtop
