#pragma once

#include <string>

#include "model/report/report.h"

namespace jobtop {

// Several runs in one table, with the spread of their figures, the failed tasks of arrays, and
// their recommendation.
std::string SpreadText(const JobReport& report);

}  // namespace jobtop
