// Making a usage report, from the archive or from accounting files.
#pragma once

#include "accounting/files.h"
#include "client/cli/option_list.h"
#include "client/cli/progress_line.h"
#include "gather/cluster.h"
#include "views/usage_figures.h"

namespace jobtop {

// The words for what a report can have rows for.
Choices<v1::UsageGrouping> UsageGroupings();

// Both fill in the rest of `usage`, according to its query.
absl::Status AskArchiveForUsage(const Cluster& cluster, ShownUsage& usage);
absl::Status AddUpFiles(AccountingFiles files, ShownUsage& usage, ProgressLine& progress);

}  // namespace jobtop
