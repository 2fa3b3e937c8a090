// Puts a run's profile into words: where its CPU time went, and how its ranks shared the work.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Returns the shares by kind, the largest first. The text is empty if there is no profile, or if
// nearly all the time went into the program's own code.
std::string ProfileText(const v1::Usage& usage);

// Returns one line for the busiest rank and one for the idlest, or none if ranks did little of the
// job's work. The text is not escaped.
std::vector<std::string> BusiestAndIdlestRank(const v1::Run& run);

}  // namespace jobtop
