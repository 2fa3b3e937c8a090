#pragma once

#include <cstddef>
#include <string>

#include "model/report/report.h"

namespace jobtop {

// The table that `jobtop jobs` prints, with one row for each run, cut to `width` columns.
std::string JobTable(const JobReport& report, size_t width);

}  // namespace jobtop
