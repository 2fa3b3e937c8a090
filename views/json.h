// The JSON that the commands print. Each text ends with a newline. The keys are a public
// interface, which docs/json.md describes.
#pragma once

#include <string>

#include "model/report/live_snapshot.h"
#include "model/report/report.h"
#include "views/json_values.h"
#include "views/text_sink.h"

namespace jobtop {

// The summary of one job. Without its nodes, the list of them is empty.
Json SummaryObject(const AssessedRun& shown, bool with_nodes = true);

std::string ProcessesJson(const JobReport& report);
void WriteJobsJson(const JobReport& report, const AssessedRunReader& runs, const TextSink& out);
void WriteSummaryJson(const JobReport& report, const AssessedRunReader& runs, const TextSink& out);

// One frame of the live view, all on one line.
std::string FrameJson(const LiveSnapshot& snapshot);

}  // namespace jobtop
