// What `jobtop lustre` prints.
#pragma once

#include <string>
#include <vector>

#include "model/lustre.h"

namespace jobtop {

// Each is a job's id and its use.
using RankedJobs = std::vector<const std::pair<const std::string, LustreTally>*>;

// `targets` is how many storage targets there are.
std::string RankingText(const RankedJobs& jobs, size_t targets, size_t width);
std::string RankingJson(const RankedJobs& jobs, size_t targets, uint64_t skipped);

}  // namespace jobtop
