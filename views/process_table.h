#pragma once

#include <cstddef>
#include <string>

#include "model/report/report.h"

namespace jobtop {

// The table that `jobtop ps` prints, cut to `width` columns.
std::string ProcessTable(const JobReport& report, size_t width);

}  // namespace jobtop
