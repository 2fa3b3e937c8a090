#pragma once

#include <string>

#include "model/report/report.h"

namespace jobtop {

// Shows several runs in one table, with the least, the median and the most of each figure. The
// failed tasks of arrays and the recommendation for all the runs follow.
std::string SeveralRunsText(const JobReport& report, const AssessedRunReader& runs);

}  // namespace jobtop
