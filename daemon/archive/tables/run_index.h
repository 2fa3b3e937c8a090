// Keeps the table `runs` in step with parts and facts, and gives each changed job its place in the
// feed of WatchRuns.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/archive/tables/stored_jobs.h"

namespace jobtop {

// What one call of IndexChangedJobs did.
struct Indexed {
  size_t jobs = 0;
  bool has_more = false;
  DamagedJobs newly_damaged;
};

// Indexes up to `most` of the jobs whose records have changed. It stops early after a few seconds,
// which jobs on thousands of nodes can take.
absl::StatusOr<Indexed> IndexChangedJobs(Database& database, const Config& config, size_t most,
                                         double now);

// Gives up on the job that IndexChangedJobs would take first, and counts it as damaged.
absl::StatusOr<Indexed> SkipChangedJob(Database& database, double now);

// Counts the jobs as damaged, and returns those that were not counted before.
absl::StatusOr<DamagedJobs> AddDamagedJobs(Database& database, ClusterId cluster, DamagedJobs jobs);

// Tells whether indexing has changed anything about a job's runs.
int64_t FeedDigest(const std::vector<v1::Run>& runs);

// Moves a job to the end of the feed, unless the feed has it with this digest.
absl::Status MoveToEndOfFeed(Database& database, ClusterId cluster, const std::string& job_id,
                             int64_t digest, double now);

}  // namespace jobtop
