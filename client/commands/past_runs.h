// Finished jobs, from the archive or from accounting files.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/files.h"
#include "client/options.h"
#include "gather/cluster.h"

namespace jobtop {

// Shows progress on a terminal, and prints the warnings.
absl::Status ReadFiles(const AccountingFiles& files, const RecordSink& sink);

// Those with one of the ids, or without any all that the options choose.
absl::StatusOr<JobReport> RunsInFiles(const std::vector<std::string>& ids,
                                      const ClientOptions& options);

// With `outline_only`, runs are assessed, and then lose their timelines and commands.
absl::StatusOr<JobReport> RunsInArchive(const Cluster& cluster, const ClientOptions& options,
                                        bool outline_only);

}  // namespace jobtop
