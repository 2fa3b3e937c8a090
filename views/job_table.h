#pragma once

#include <cstddef>
#include <string>

#include "model/report/report.h"

namespace jobtop {

// One row for each run.
std::string JobTable(const JobReport& report, size_t width);

}  // namespace jobtop
