// The JSON of each command, ended by a newline. Its keys are a public interface: docs/json.md.
#pragma once

#include <string>

#include "model/report/report.h"

namespace jobtop {

std::string ProcessesJson(const JobReport& report);
std::string JobsJson(const JobReport& report);
std::string SummaryJson(const JobReport& report);

// On one line.
std::string FrameJson(const Snapshot& snapshot);

}  // namespace jobtop
