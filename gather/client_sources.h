// Gathering a job for a command, which can ask every source.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "gather/cluster.h"
#include "gather/gather_runs.h"
#include "gather/run_list.h"
#include "model/report/report.h"
#include "model/report/stack_report.h"

namespace jobtop {

// Reports on the job that a user has named, wherever it is known. With a query, the report has the
// job's processes. Without one, it has the job's commands and timelines. Fails if there is nothing
// to show.
absl::StatusOr<JobReport> ReportJob(const Cluster& cluster, const std::string& typed_id,
                                    const v1::ProcessQuery* query);

// Works as ReportJob does without a query, for an array of any size. Each run has been assessed.
absl::StatusOr<ListedReport> ListJob(const Cluster& cluster, const std::string& typed_id,
                                     const ProgressSink& progress);

// Has the job's nodes take its stacks. For a job that has ended, it returns the stacks that were
// kept. Fails as ReportJob does, and also if no node can take stacks.
absl::StatusOr<StackReport> ReportStacks(const Cluster& cluster, const std::string& typed_id);

}  // namespace jobtop
