// The usage reports that `jobtop acct` prints.
#pragma once

#include <vector>

#include "jobtop/v1/archive_service.pb.h"
#include "jobtop/v1/usage.pb.h"
#include "views/text_sink.h"

namespace jobtop {

struct ShownUsage {
  v1::UsageQuery query;
  v1::UsageReport report;
  bool waste = false;     // Whether to rank the rows by idle core time.
  bool only_own = false;  // Whether the archive has counted only the caller's own jobs.
  std::vector<v1::Shortfall> shortfalls;  // Why the archive may have left out some jobs.
};

void WriteUsageText(const ShownUsage& usage, const TextSink& out);
void WriteUsageCsv(const ShownUsage& usage, const TextSink& out);
void WriteUsageJson(const ShownUsage& usage, const TextSink& out);
void WriteUsageHtml(const ShownUsage& usage, const TextSink& out);

}  // namespace jobtop
