// The JSON that the commands print. Each result ends with a newline. The keys are a public
// interface, which docs/json.md describes.
#pragma once

#include <string>

#include "model/report/live_snapshot.h"
#include "model/report/report.h"

namespace jobtop {

std::string ProcessesJson(const JobReport& report);
std::string JobsJson(const JobReport& report);
std::string SummaryJson(const JobReport& report);

// One frame of the live view, all on one line.
std::string FrameJson(const LiveSnapshot& snapshot);

}  // namespace jobtop
