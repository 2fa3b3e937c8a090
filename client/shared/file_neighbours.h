#pragma once

#include <vector>

#include "accounting/files.h"

namespace jobtop {

// Estimates each run's Usage.neighbour_cpu_seconds from the other jobs in the files, which are read
// again for this. The figure stays unknown if the files cannot be read twice, as with a pipe, or
// have no other user's jobs, since they then lack most of a job's neighbours.
void AddNeighboursInFiles(const AccountingFiles& files, const std::vector<v1::Run*>& runs);

}  // namespace jobtop
