// Finding finished jobs, in the archive or in accounting files.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/files.h"
#include "client/cli/progress_line.h"
#include "client/shared/history_options.h"
#include "gather/cluster.h"
#include "gather/run_list.h"

namespace jobtop {

// Passes each record in the files to `sink`, and prints warnings about damaged lines.
absl::Status ReadFiles(const AccountingFiles& files, const RecordSink& sink,
                       ProgressLine& progress);

// The latest attempt of each job in the files that `query` selects, assessed. If `ids` is not
// empty, a job must also have one of those ids. Fails if no job matches, or more than 100,000 do.
absl::StatusOr<ListedReport> RunsInFiles(const Cluster& cluster, const AccountingFiles& files,
                                         const v1::UsageQuery& query,
                                         const std::vector<std::string>& ids,
                                         ProgressLine& progress);

// The archive's runs of `owner`, or of everybody, that ended in the period, assessed. With
// `outline_only`, the runs lose their timelines, commands and advice, which saves temporary space.
// Fails if more than 100,000 runs match.
absl::StatusOr<ListedReport> RunsInArchive(const Cluster& cluster, std::optional<uid_t> owner,
                                           const PeriodOptions& period, bool outline_only,
                                           ProgressLine& progress);

}  // namespace jobtop
