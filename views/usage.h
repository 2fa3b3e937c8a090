// The usage reports that `jobtop acct` prints.
#pragma once

#include <string>

#include "jobtop/v1/usage.pb.h"

namespace jobtop {

struct ShownUsage {
  v1::UsageQuery query;
  v1::UsageReport report;
  bool waste = false;     // Whether to rank the rows by idle core time.
  bool only_own = false;  // Whether the archive has counted only the caller's own jobs.
};

std::string UsageText(const ShownUsage& usage);
std::string UsageCsv(const ShownUsage& usage);
std::string UsageJson(const ShownUsage& usage);
std::string UsageHtml(const ShownUsage& usage);

}  // namespace jobtop
