// The data of the pages about many finished jobs.
#pragma once

#include <string>
#include <vector>

#include "model/report/savings.h"
#include "views/text_sink.h"
#include "views/usage_figures.h"

namespace jobtop {

// A report, as `jobtop acct` makes it. `warnings` are about its sources.
void WriteReportPage(const ShownUsage& usage, const std::vector<std::string>& warnings,
                     const TextSink& out);

// How much the runs used and left idle over time, and the biggest savings among them.
std::string SavingsPage(const JobReport& report, const AssessedRunReader& runs,
                        const std::vector<Saving>& savings);

}  // namespace jobtop
