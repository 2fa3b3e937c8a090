// A job's nodes, the worst first.
#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/report.h"

namespace jobtop {

// A line for each node if that fits `height`, and otherwise a heat map and the worst nodes.
// Nothing for a job of one node.
Lines NodePanel(const Snapshot& snapshot, size_t width, size_t height);

Listing NodeListing(const Snapshot& snapshot, size_t width);

}  // namespace jobtop
