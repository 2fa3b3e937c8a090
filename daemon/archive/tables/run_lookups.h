// The queries of the table `runs`. They decide nothing about who may see what.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/usage_tally.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// Runs are listed in the order of the first three fields.
struct RunKey {
  double end_time = 0;
  std::string job_id;
  double start_time = 0;
  std::optional<uid_t> uid;
};

// Which runs FindRuns is to list.
struct RunSearch {
  std::string job_id;          // A job, a task or an array. If it is set, `owner` is not used.
  std::optional<uid_t> owner;  // Empty for everybody's runs.
  double since_time = 0;
  double until_time = 0;
  v1::RunFilter filter;
  RunKey after;
  size_t most = 0;
};

struct FoundRuns {
  // A run whose details are not in the index is listed even if it may not match the filter.
  std::vector<RunKey> keys;
  // Set if the search has stopped here, before it had `most` runs, so as not to take long.
  std::optional<RunKey> pause;
};
absl::StatusOr<FoundRuns> FindRuns(Database& database, ClusterId cluster, const RunSearch& search);

// Expands the request's ids, which may name arrays, to the ids by which nodes know the jobs.
absl::StatusOr<std::set<std::string>> FindJobIds(Database& database, ClusterId cluster,
                                                 const v1::GetRecordsRequest& request);

struct FeedEntry {
  int64_t position = 0;
  std::string job_id;
  int64_t digest = 0;  // The digest of the job's runs when it got this position.
  bool is_wanted = false;
};

// Reads the next few jobs after `position` in the feed. With an owner, only that user's jobs are
// marked as wanted.
absl::StatusOr<std::vector<FeedEntry>> ReadFeed(Database& database, ClusterId cluster,
                                                std::optional<uid_t> owner, int64_t position);

// Adds to `tally` the runs in the query's times, a day at a time. After each day it stops if
// the caller has gone, or with InvalidArgument if the query lists too many jobs.
absl::Status TallyRuns(Database& database, ClusterId cluster, std::optional<uid_t> owner,
                       const v1::UsageQuery& query, UsageTally& tally,
                       const std::function<bool()>& is_cancelled);

}  // namespace jobtop
