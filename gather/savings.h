// Finds what a user's jobs wasted, and how they could waste less.
#pragma once

#include <vector>

#include "gather/cluster.h"
#include "model/report/savings.h"

namespace jobtop {

// Returns one saving for each kind of job among `runs` that wasted something and has advice, the
// largest first. The runs must have been assessed.
std::vector<Saving> FindSavings(const Cluster& cluster, const AssessedRunReader& runs);

}  // namespace jobtop
