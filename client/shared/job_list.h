// The list of jobs that `jobtop jobs` prints, and `jobtop` alone in a pipe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/progress_line.h"
#include "client/shared/format_option.h"
#include "gather/cluster.h"
#include "model/report/report.h"

namespace jobtop {

// The waiting and running jobs of `owner`, or of everybody. If `host` is not empty, the scheduler
// is asked only for the jobs on that host.
absl::StatusOr<JobReport> CurrentJobs(const Cluster& cluster, std::optional<uid_t> owner,
                                      const std::string& host);

// Prints the report's warnings, and its jobs as a table, JSON or CSV.
absl::Status PrintJobList(const JobReport& report, Format format);
absl::Status PrintJobList(const JobReport& report, const AssessedRunReader& runs, Format format,
                          ProgressLine& progress);

}  // namespace jobtop
