// What `--format html` prints: one of the pages with its data, in a file that needs no other.
#pragma once

#include "model/report/report.h"
#include "views/text_sink.h"
#include "views/usage_figures.h"

namespace jobtop {

void WriteSummaryHtml(const JobReport& report, const AssessedRunReader& runs, const TextSink& out);
void WriteUsageHtml(const ShownUsage& usage, const TextSink& out);

}  // namespace jobtop
