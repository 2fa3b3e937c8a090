// Finding finished jobs, in the archive or in accounting files.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/files.h"
#include "client/shared/history_options.h"
#include "gather/cluster.h"
#include "model/report/report.h"

namespace jobtop {

// Passes each record in the files to `sink`, and prints warnings about damaged lines. While it
// reads, it shows its progress if standard error is a terminal.
absl::Status ReadFiles(const AccountingFiles& files, const RecordSink& sink);

// The latest attempt of each job in the files that `query` selects. If `ids` is not empty, a job
// must also have one of those ids. Fails if no job matches, or more than 100,000 do.
absl::StatusOr<JobReport> RunsInFiles(const AccountingFiles& files, const v1::UsageQuery& query,
                                      const std::vector<std::string>& ids);

// The archive's runs of `owner`, or of everybody, that ended in the period. With `outline_only`,
// each run is assessed and then loses its timelines and commands, which saves memory. Fails if more
// than 100,000 runs match.
absl::StatusOr<JobReport> RunsInArchive(const Cluster& cluster, std::optional<uid_t> owner,
                                        const PeriodOptions& period, bool outline_only);

}  // namespace jobtop
