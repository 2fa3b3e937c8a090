// The commands of jobtop. Each prints its result and its warnings, and returns its failure.
#pragma once

#include "absl/status/statusor.h"
#include "client/cluster.h"
#include "client/options.h"

namespace jobtop {

absl::Status WatchCommand(const std::shared_ptr<const Cluster>& cluster,
                          const ClientOptions& options);
absl::Status PsCommand(const Cluster& cluster, const ClientOptions& options);

absl::Status SummaryCommand(const Cluster& cluster, const ClientOptions& options);

// Only the jobs on `host`, if that is not empty.
absl::Status JobsCommand(const Cluster& cluster, const ClientOptions& options,
                         const std::string& host = "");

// Empty for everybody.
absl::StatusOr<std::optional<uid_t>> WhoseJobs(const ClientOptions::Jobs& options);

// Returns the exit status of what it ran.
absl::StatusOr<int> RunAsJobCommand(const ClientOptions& options);

// What SummaryCommand prints.
std::string FormatSummary(const JobReport& report, const ClientOptions& options);

}  // namespace jobtop
