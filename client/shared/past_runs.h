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

// Which finished jobs are wanted.
struct PastSearch {
  PeriodOptions period;
  v1::RunFilter filter;
  // The runs lose their timelines, commands and advice, which saves temporary space.
  bool outline_only = false;
};

// The latest attempt of each job in the files that the search selects, assessed. If `user` or `ids`
// is not empty, a job must also have that owner, or one of those ids. An id that several jobs have
// had stands for the latest. Fails if more than 100,000 jobs match.
absl::StatusOr<ListedReport> RunsInFiles(const Cluster& cluster, AccountingFiles files,
                                         const PastSearch& search, const std::string& user,
                                         const std::vector<std::string>& ids,
                                         ProgressLine& progress);

// The archive's runs of `owner`, or of everybody, that the search selects, assessed. Fails if more
// than 100,000 runs match.
absl::StatusOr<ListedReport> RunsInArchive(const Cluster& cluster, std::optional<uid_t> owner,
                                           const PastSearch& search, ProgressLine& progress);

}  // namespace jobtop
