// The commands of jobtop. Each prints its result and its warnings, and returns its failure.
#pragma once

#include "absl/status/statusor.h"
#include "client/options.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "gather/cluster.h"
#include "gather/job_locator.h"

namespace jobtop {

// As LoadConfig, but a mistake in the site's file is not put to a user who cannot correct it.
absl::StatusOr<Config> LoadClientConfig(const ClientOptions& options);

absl::Status WatchCommand(const std::shared_ptr<const Cluster>& cluster,
                          const ClientOptions& options);
absl::Status PsCommand(const Cluster& cluster, const ClientOptions& options);

absl::Status SummaryCommand(const Cluster& cluster, const ClientOptions& options);

absl::Status AcctCommand(const ClientOptions& options);
absl::Status LustreCommand(const ClientOptions& options);
absl::Status PerfLogCommand(const ClientOptions& options);

// Returns 1 if it has found an error.
absl::StatusOr<int> DoctorCommand(const ClientOptions& options);

// Only the jobs on `host`, if that is not empty.
absl::Status JobsCommand(const Cluster& cluster, const ClientOptions& options,
                         const std::string& host = "");

// Empty for everybody.
absl::StatusOr<std::optional<uid_t>> WhoseJobs(const ClientOptions::Jobs& options);

// Returns the exit status of what it ran.
absl::StatusOr<int> RunAsJobCommand(const ClientOptions& options);

// It never fails: a hook that did could requeue a job or drain a node.
void EpilogueCommand(const ClientOptions& options);

// Has a daemon gather the job for which this process runs, whose work is over.
absl::StatusOr<std::string> OwnJobSummary(const Cluster& cluster, const OwnJob& job,
                                          const ClientOptions& options);

// Loads the configuration.
absl::StatusOr<Cluster::Shared> OpenCluster(const ClientOptions& options);

// What SummaryCommand prints, of a report that has been assessed.
std::string FormatSummary(const JobReport& report, const ClientOptions& options);

}  // namespace jobtop
