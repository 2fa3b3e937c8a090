#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/archive/unsettled_runs.h"
#include "daemon/queries/access.h"
#include "daemon/records/state_folder.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// The calls of ArchiveService, for callers who are already known. Thread-safe.
class Archive {
 public:
  // A database that cannot be used is an error, and is left as it is. `access` must outlive it.
  static absl::StatusOr<std::unique_ptr<Archive>> Open(const Config& config, Access& access);
  Archive(const Config& config, Access& access);
  ~Archive();
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  const std::string& path() const { return folder_.database_path(); }

  absl::StatusOr<v1::PushResponse> Push(uid_t caller, const v1::PushRequest& request);
  absl::StatusOr<v1::ListRunsResponse> ListRuns(uid_t caller, const v1::ListRunsRequest& request);
  absl::StatusOr<v1::GetRecordsResponse> GetRecords(uid_t caller,
                                                    const v1::GetRecordsRequest& request);
  absl::StatusOr<v1::GetUsageResponse> GetUsage(uid_t caller, const v1::GetUsageRequest& request);

  // Returns once `send` has returned false. It gets null at least once a second while there is no
  // news.
  absl::Status WatchRuns(uid_t caller, const v1::WatchRunsRequest& request,
                         const std::function<bool(const v1::WatchRunsResponse*)>& send);

  void Configure(const Config& config);

  // For FactsFiller: as UnsettledRuns::TakeDue, and storing what the scheduler then said.
  std::vector<v1::Facts> TakeUnsettled(size_t most, double interval_seconds);
  absl::Status AddFacts(const std::vector<v1::Facts>& found);

 private:
  void KeepTidy();

  // Each is true if more is left.
  bool IndexSome();
  bool RemoveSome();

  // False if the database cannot be written.
  bool MoveToEndOfFeed(const std::string& job_id, const std::vector<v1::Run>& runs);

  // A connection for one call, which sees what has been pushed, as far as a moment allows.
  absl::StatusOr<std::unique_ptr<Sqlite>> OpenReader();

  Access& access_;
  StateFolder folder_;

  std::mutex mutex_;
  Config config_;
  std::unique_ptr<Sqlite> writer_;
  UnsettledRuns unsettled_;
  bool has_changes_ = true;
  bool stopping_ = false;
  std::condition_variable stop_;
  std::thread thread_;
};

}  // namespace jobtop
