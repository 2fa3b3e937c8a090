#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/report.h"

namespace jobtop {

// The page that explains the keys and the columns.
Listing HelpListing(size_t width);

// The page that says what each warning means, and what to do about it.
Listing WarningsListing(const Snapshot& snapshot, size_t width);

// The summary of a job that is over, as a page.
Listing SummaryListing(const Snapshot& snapshot);

}  // namespace jobtop
