// Shows a job's nodes, with the worst first.
#pragma once

#include <cstddef>

#include "client/screen/listing.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// The panel below the header. It has a line for each node if that fits `height`, and otherwise a
// heat map and the worst nodes. A job on one node has no panel.
Lines NodePanel(const LiveSnapshot& snapshot, size_t width, size_t height);

// The page that lists every node.
Listing NodeListing(const LiveSnapshot& snapshot, size_t width);

}  // namespace jobtop
