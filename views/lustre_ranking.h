// What `jobtop lustre` prints.
#pragma once

#include <string>
#include <vector>

#include "model/lustre.h"

namespace jobtop {

// Each entry points to a job's id and that job's use of Lustre.
using RankedJobs = std::vector<const std::pair<const std::string, LustreTally>*>;

// `targets` is the number of storage targets, and `skipped` the number of damaged entries.
std::string RankingText(const RankedJobs& jobs, size_t targets, size_t width);
std::string RankingJson(const RankedJobs& jobs, size_t targets, uint64_t skipped);

}  // namespace jobtop
