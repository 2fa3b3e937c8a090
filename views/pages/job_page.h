// The data of the pages for one job, and for an array or several jobs.
#pragma once

#include <string>

#include "model/report/live_snapshot.h"
#include "model/report/stack_report.h"
#include "views/text_sink.h"

namespace jobtop {

// The page of the report's only job, or else that of all its jobs together. The latter includes the
// pages of the first `runs_in_detail` jobs, for a file that cannot ask a server for them.
void WriteSummaryPage(const JobReport& report, const AssessedRunReader& runs, size_t runs_in_detail,
                      const TextSink& out);

// The page of the snapshot's first job, which has been assessed if it has started.
std::string LiveJobPage(const LiveSnapshot& snapshot);

std::string StacksPage(const StackReport& report);

}  // namespace jobtop
