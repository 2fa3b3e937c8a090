// The usage reports that `jobtop acct` prints.
#pragma once

#include "views/text_sink.h"
#include "views/usage_figures.h"

namespace jobtop {

void WriteUsageText(const ShownUsage& usage, const TextSink& out);
void WriteUsageCsv(const ShownUsage& usage, const TextSink& out);
void WriteUsageJson(const ShownUsage& usage, const TextSink& out);

// The report's title, and what a reader must know to trust its figures.
std::string UsageHeading(const ShownUsage& usage);
std::vector<std::string> UsageNotes(const ShownUsage& usage);

}  // namespace jobtop
