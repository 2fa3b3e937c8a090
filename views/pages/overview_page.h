#pragma once

#include <string>

#include "model/report/live_snapshot.h"

namespace jobtop {

// The jobs of a snapshot that has an overview, the greatest waste first. If it covers all users,
// the page also gets the nodes, and the sums for each user, account and queue.
std::string OverviewPage(const LiveSnapshot& snapshot);

}  // namespace jobtop
