#pragma once

#include <string>

#include "model/report/report.h"

namespace jobtop {

// The summary as a page with plots. Only the first 50 runs are shown in detail.
std::string SummaryHtml(const JobReport& report, const AssessedRunReader& runs);

}  // namespace jobtop
