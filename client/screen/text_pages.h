#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/report.h"

namespace jobtop {

Listing HelpListing(size_t width);

// Each warning, with what it means and what to do.
Listing WarningsListing(const Snapshot& snapshot, size_t width);

// What the summary says of a job that is over.
Listing SummaryListing(const Snapshot& snapshot);

}  // namespace jobtop
