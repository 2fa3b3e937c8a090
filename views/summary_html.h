#pragma once

#include <string>

#include "model/report/report.h"

namespace jobtop {

std::string SummaryHtml(const JobReport& report);

}  // namespace jobtop
