#pragma once

#include <string>

#include "model/report/report.h"
#include "views/line.h"

namespace jobtop {

inline constexpr size_t kSummaryWidth = 80;

struct SummaryStyle {
  bool verbose = false;
  bool all_attempts = false;
};

std::string SummaryText(const JobReport& report, const SummaryStyle& style);

// A line or two for a job that is too short to grade, and advice only if it was killed.
std::string BriefSummaryText(const ShownRun& shown);

// Parts of a summary, for other views.
std::string SummaryHeading(const v1::Run& run);
Lines EndingLines(const v1::Run& run);  // None unless the job ended badly.
Lines FigureLines(const v1::Run& run);
Lines AdviceLines(const std::string& lead, const v1::Advice& advice);

}  // namespace jobtop
