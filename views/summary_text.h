#pragma once

#include <string>

#include "model/report/report.h"
#include "views/line.h"
#include "views/text_sink.h"

namespace jobtop {

inline constexpr size_t kSummaryWidth = 80;

struct SummaryStyle {
  bool verbose = false;
  bool all_attempts = false;
};

// The summary that `jobtop summary` prints. The report must have been assessed.
std::string SummaryText(const JobReport& report, const SummaryStyle& style);
void WriteSummaryText(const JobReport& report, const AssessedRunReader& runs,
                      const SummaryStyle& style, const TextSink& out);

// Whether the job is too short to grade, so that its output gets only the brief summary. A job that
// ran out of time never is: Slurm counts whole seconds, and can end a one-minute job after 59 s.
bool GetsBriefSummary(const v1::Run& run, double min_wall_seconds);

// A summary of a line or two. It has advice only if the job was killed.
std::string BriefSummaryText(const AssessedRun& shown);

// Other views reuse these pieces of the summary.
std::string SummaryHeading(const v1::Run& run);
Lines FigureLines(const v1::Run& run);
Lines AdviceLines(const std::string& lead, const v1::Advice& advice);

}  // namespace jobtop
