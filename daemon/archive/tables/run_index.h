// Keeps the table `runs` in step with parts and facts, and gives each changed job its place in the
// feed of WatchRuns.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/archive/tables/stored_jobs.h"

namespace jobtop {

using ChangedJobs = std::map<ClusterId, std::set<std::string>>;

// Finds up to `most` of the jobs whose records have changed. Those that were first changed within
// the last `wait_seconds` are left for later.
absl::StatusOr<ChangedJobs> FindChangedJobs(Database& database, size_t most, double wait_seconds,
                                            double now);

// What one call of IndexJobs did.
struct Indexed {
  size_t jobs = 0;
  bool has_more = false;  // Some of the jobs are left for the next call.
  DamagedJobs newly_damaged;
};

// It stops early after a few seconds, which jobs on thousands of nodes can take.
absl::StatusOr<Indexed> IndexJobs(Database& database, const Config& config, const ChangedJobs& jobs,
                                  double now);

// Gives up on indexing the jobs, and counts them as damaged.
absl::StatusOr<Indexed> SkipJobs(Database& database, const ChangedJobs& jobs, double now);

// Counts the jobs as damaged, and returns those that were not counted before.
absl::StatusOr<DamagedJobs> AddDamagedJobs(Database& database, ClusterId cluster, DamagedJobs jobs);

// Tells whether indexing has changed anything about a job's runs.
int64_t FeedDigest(const std::vector<v1::Run>& runs);

// Moves a job to the end of the feed, unless the feed has it with this digest.
absl::Status MoveToEndOfFeed(Database& database, ClusterId cluster, const std::string& job_id,
                             int64_t digest, double now);

}  // namespace jobtop
