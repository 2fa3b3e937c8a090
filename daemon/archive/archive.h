#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/config.h"
#include "daemon/archive/unsettled_runs.h"
#include "daemon/queries/access.h"
#include "daemon/records/state_folder.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// The cluster's finished jobs. It answers the calls of ArchiveService for callers who have been
// authenticated. A thread of its own indexes what nodes push, closes the parts of nodes that have
// fallen silent, and removes old runs. Thread-safe.
class Archive {
 public:
  // Fails if the database cannot be used, and leaves it as it is. `access` and `clock` must outlive
  // the archive.
  static absl::StatusOr<std::unique_ptr<Archive>> Open(const Config& config, Access& access,
                                                       Clock& clock);
  Archive(const Config& config, Access& access, Clock& clock);
  ~Archive();
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  const std::string& path() const { return folder_.database_path(); }

  absl::StatusOr<v1::PushResponse> Push(uid_t caller, const v1::PushRequest& request);
  absl::StatusOr<v1::ListRunsResponse> ListRuns(uid_t caller, const v1::ListRunsRequest& request);
  absl::StatusOr<v1::GetRecordsResponse> GetRecords(uid_t caller,
                                                    const v1::GetRecordsRequest& request);
  absl::StatusOr<v1::GetUsageResponse> GetUsage(uid_t caller, const v1::GetUsageRequest& request);

  // Passes each finished job to `send`, and returns once `send` has returned false. While there is
  // no job to send, `send` gets null at least once a second.
  absl::Status WatchRuns(uid_t caller, const v1::WatchRunsRequest& request,
                         const std::function<bool(const v1::WatchRunsResponse*)>& send);

  void Configure(const Config& config);

  // These two serve FactsFiller. The first is UnsettledRuns::PickDue, and the second stores what
  // the scheduler then said.
  std::vector<v1::Facts> PickUnsettled(size_t most, double interval_seconds);
  absl::Status AddFacts(const std::vector<v1::Facts>& found);

 private:
  void KeepMaintaining() ABSL_LOCKS_EXCLUDED(mutex_);

  // Both do one batch of work, and return whether more is left.
  bool IndexSome() ABSL_LOCKS_EXCLUDED(mutex_);
  bool RemoveSome() ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns false if the database cannot be written.
  bool MoveToEndOfFeed(const std::string& job_id, const std::vector<v1::Run>& runs)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Opens a connection for one call. It first spends up to half a second on indexing, so that the
  // call sees recent pushes.
  absl::StatusOr<std::unique_ptr<Sqlite>> OpenReader() ABSL_LOCKS_EXCLUDED(mutex_);

  Access& access_;
  Clock& clock_;
  StateFolder folder_;

  absl::Mutex mutex_;
  Config config_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Sqlite> writer_ ABSL_GUARDED_BY(mutex_);
  UnsettledRuns unsettled_ ABSL_GUARDED_BY(mutex_);
  bool has_changes_ ABSL_GUARDED_BY(mutex_) = true;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop
