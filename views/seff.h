#pragma once

#include <string>

#include "model/report/report.h"

namespace jobtop {

// The summary in the layout of Slurm's seff, with jobtop's figures. A line whose figure is unknown
// is left out.
std::string SummarySeff(const JobReport& report);

}  // namespace jobtop
