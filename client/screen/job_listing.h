#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// A table with a row for each job of a list, or for each task of an array.
Listing JobListing(const LiveSnapshot& snapshot, const ViewState& state, size_t width);

}  // namespace jobtop
