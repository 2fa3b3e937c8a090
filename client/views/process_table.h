#pragma once

#include <cstddef>
#include <string>

#include "client/views/shown.h"

namespace jobtop {

std::string ProcessTable(const JobReport& report, size_t width);

// The job's totals and warnings, and as many processes as fit.
std::string Frame(const JobReport& report, size_t width, size_t lines);

}  // namespace jobtop
