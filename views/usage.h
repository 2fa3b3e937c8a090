// The usage reports that `jobtop acct` prints.
#pragma once

#include "views/text_sink.h"
#include "views/usage_figures.h"

namespace jobtop {

void WriteUsageText(const ShownUsage& usage, const TextSink& out);
void WriteUsageCsv(const ShownUsage& usage, const TextSink& out);
void WriteUsageJson(const ShownUsage& usage, const TextSink& out);
void WriteUsageHtml(const ShownUsage& usage, const TextSink& out);

}  // namespace jobtop
