#pragma once

#include <cstddef>

#include "client/screen/listing.h"

namespace jobtop {

// The page that shows where the job's threads are, as `jobtop stack` does.
Listing StackListing(const StackPage& page, size_t width);

}  // namespace jobtop
