#pragma once

#include <string>

#include "views/shown.h"

namespace jobtop {

std::string SummaryHtml(const JobReport& report);

}  // namespace jobtop
