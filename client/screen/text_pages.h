#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// The page that explains the keys and the columns.
Listing HelpListing(size_t width, bool is_of_overview);

// The page that says what each warning means, and what to do about it.
Listing WarningsListing(const std::vector<LiveWarning>& warnings, size_t width);

// The summary of a job that is over, as a page.
Listing SummaryListing(const LiveSnapshot& snapshot);

}  // namespace jobtop
