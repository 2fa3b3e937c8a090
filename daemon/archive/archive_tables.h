// The archive's database. Parts and facts are kept as they came; runs are an index to them, with
// the figures that reports need.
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

// All but the readers want a transaction. This one returns the node's bookmark.
absl::StatusOr<std::string> StorePush(Sqlite& database, const v1::PushRequest& push, double now);

// Closes the checkpoints that have not been renewed since `time`.
absl::Status CloseSilentParts(Sqlite& database, double time);

// Indexes up to `most` of the jobs that pushes have changed. True if more are left.
absl::StatusOr<bool> IndexChangedJobs(Sqlite& database, const Config& config, int most,
                                      UnsettledRuns& unsettled);

// Moves a job to the end of the feed, unless the feed has it with the digest of these runs.
absl::Status AddToFeed(Sqlite& database, const std::string& job_id,
                       const std::vector<v1::Run>& runs);
int64_t FeedDigest(const std::vector<v1::Run>& runs);

// Stores facts that the archive has looked up itself. What a node said of the attempt prevails.
absl::Status StoreFoundFacts(Sqlite& database, const v1::Facts& found);

// Has the recent runs that may lack the scheduler's final word indexed again.
absl::Status MarkUnsettled(Sqlite& database, double since_time);

// Removes some of what ended before `time`. True if more is left.
absl::StatusOr<bool> RemoveOlderThan(Sqlite& database, double time);

}  // namespace jobtop
