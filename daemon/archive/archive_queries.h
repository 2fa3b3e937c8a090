#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "daemon/archive/archive_writer.h"
#include "daemon/archive/maintainer.h"
#include "daemon/archive/reader_pool.h"
#include "daemon/archive/tables/shortfalls.h"
#include "daemon/queries/access.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// Answers the calls of ArchiveService that read, for callers who have been authenticated.
// Thread-safe.
class ArchiveQueries {
 public:
  // All of these must outlive the object.
  ArchiveQueries(const Engine& engine, ArchiveWriter& writer, Maintainer& maintainer,
                 Access& access, Clock& clock);

  absl::StatusOr<v1::ListRunsResponse> ListRuns(uid_t caller, const v1::ListRunsRequest& request);
  absl::StatusOr<v1::GetRecordsResponse> GetRecords(uid_t caller,
                                                    const v1::GetRecordsRequest& request);

  // A long report stops soon after `is_cancelled` has become true.
  absl::StatusOr<v1::GetUsageResponse> GetUsage(uid_t caller, const v1::GetUsageRequest& request,
                                                const std::function<bool()>& is_cancelled);

  // Passes each finished job to `send`, and returns once `send` has returned false. While there is
  // no job to send, `send` gets null at least once a second.
  using Send = std::function<bool(const v1::WatchRunsResponse*)>;
  absl::Status WatchRuns(uid_t caller, const v1::WatchRunsRequest& request, const Send& send);

  // What the archive knows to be missing from the jobs in `scope`, and why.
  absl::StatusOr<std::vector<v1::Shortfall>> FindShortfalls(const AnswerScope& scope);

  // Does what FindDesertedClusters does.
  absl::StatusOr<std::vector<std::string>> ListDesertedClusters();

 private:
  struct FeedPage;

  // Waits briefly for recent pushes to be indexed, and returns the cluster of that name.
  absl::StatusOr<ClusterId> Prepare(const std::string& cluster_name);

  // Runs `work` on a snapshot, and records the damage that it meets. Returns how many jobs were
  // damaged. `work` may be run twice.
  absl::StatusOr<size_t> ReadJobs(ClusterId cluster,
                                  const std::function<absl::Status(Database&, StoredJobs&)>& work);

  absl::StatusOr<FeedPage> ReadFeedPage(ClusterId cluster, std::optional<uid_t> owner,
                                        int64_t position);

  const Engine& engine_;
  ArchiveWriter& writer_;
  Maintainer& maintainer_;
  Access& access_;
  Clock& clock_;
  // Reports can take minutes, and must not keep lookups waiting.
  ReaderPool lookups_;
  ReaderPool reports_;
};

// Words an error of the database for the user who made the call. A refusal stays as it is.
absl::Status ForCaller(const absl::Status& status);

}  // namespace jobtop
