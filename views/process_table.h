#pragma once

#include <cstddef>
#include <string>

#include "model/report/report.h"

namespace jobtop {

std::string ProcessTable(const JobReport& report, size_t width);

}  // namespace jobtop
