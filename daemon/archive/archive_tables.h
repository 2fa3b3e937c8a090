// The archive's database. Parts and facts are kept as they came. The table of runs is an index to
// them, with the figures that reports need. The feed lists each job at the position of its last
// change, for WatchRuns.
//
// Call the functions that write inside a transaction. Each `now` or `time` is a wall time.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/archive/unsettled_runs.h"
#include "daemon/records/state_folder.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

const Schema& ArchiveSchema();

// Stores a node's records, and returns the bookmark from which that node is to go on.
absl::StatusOr<std::string> StorePush(Sqlite& database, const v1::PushRequest& push, double now);

// Closes the checkpoints that have not been renewed since `time`.
absl::Status CloseSilentParts(Sqlite& database, double time);

// Indexes up to `most` of the jobs that pushes have changed. Returns whether more are left.
absl::StatusOr<bool> IndexChangedJobs(Sqlite& database, const Config& config, int most, double now,
                                      UnsettledRuns& unsettled);

// Moves a job to the end of the feed, unless the feed has it with the digest of these runs.
absl::Status AddToFeed(Sqlite& database, const std::string& job_id,
                       const std::vector<v1::Run>& runs, double now);
int64_t FeedDigest(const std::vector<v1::Run>& runs);

// Stores facts that the archive has looked up itself. What a node said of the run prevails.
absl::Status StoreFoundFacts(Sqlite& database, const v1::Facts& found);

// Marks for indexing the runs since `since_time` that may lack the scheduler's final state.
absl::Status MarkUnsettled(Sqlite& database, double since_time);

// Removes some of the records that ended before `time`. Returns whether more are left.
absl::StatusOr<bool> RemoveOlderThan(Sqlite& database, double time);

}  // namespace jobtop
