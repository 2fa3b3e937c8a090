#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/config.h"
#include "daemon/records/live_parts.h"
#include "daemon/records/part_filter.h"
#include "daemon/records/part_tables.h"
#include "daemon/records/state_folder.h"
#include "daemon/records/timed_mutex.h"

namespace jobtop {

// A node's store: its closed parts, the checkpoints of its open parts, and the facts of runs that
// have ended. A thread of its own writes them to disk. While that is not possible, the latest 8 MiB
// of parts stay in memory. Thread-safe.
class History {
 public:
  // With no folder in `config`, records are kept only in memory. Fails only if this daemon must not
  // use the folder, as when another daemon has it. A full or failing disk is not an error here.
  static absl::StatusOr<std::unique_ptr<History>> Open(const Config::Store& config, Instant start);
  History(const Config::Store& config, Instant start);

  // Writes the records that are still waiting.
  ~History();
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // The highest sequence number, and the checkpoints, that earlier daemons left in the folder. Only
  // the sampling thread may call these two.
  uint64_t last_sequence() const { return last_sequence_; }
  std::vector<store::Checkpoint> TakeCheckpoints() { return std::move(found_checkpoints_); }

  // These queue a record for writing, and never wait for the disk. The facts must be those of a run
  // that has ended.
  void AddClosed(SharedPart record) ABSL_LOCKS_EXCLUDED(mutex_);
  void AddCheckpoint(store::Checkpoint checkpoint) ABSL_LOCKS_EXCLUDED(mutex_);
  void AddFacts(v1::Facts facts) ABSL_LOCKS_EXCLUDED(mutex_);

  bool keeps_checkpoints() const { return folder_.has_value(); }

  // Returns the closed parts that `filter` admits, some perhaps twice, and sets in `info` the
  // periods from which no part is missing. It first waits briefly for queued writes, so that what a
  // caller has seen survives a crash.
  std::vector<SharedPart> Find(const PartFilter& filter, v1::NodeInfo& info)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // The facts of the job's ended runs, as far as they can be read.
  std::vector<v1::Facts> FactsOf(const std::string& job_id) ABSL_LOCKS_EXCLUDED(mutex_);

  // Sets the function that is called when there may be more to push to the archive, or removes it
  // if null. The call comes from any thread, with a lock held, so it must not use the History.
  void OnNewRecords(std::function<void()> callback) ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds stored records to `push`, as AddStoredSince does, and returns whether more are left. The
  // last push of a series also gets the periods from which no part is missing.
  absl::StatusOr<bool> AddToPush(v1::PushRequest& push) ABSL_LOCKS_EXCLUDED(mutex_);

  // Adopts the configuration's limits on size and age.
  void SetLimits(const Config::Store& config);

  // Whether the last attempt to write failed.
  bool is_failing() ABSL_LOCKS_EXCLUDED(mutex_);

  // Gets the records that are only in memory because there is no folder, or writes are failing.
  void GetUnstored(std::vector<SharedPart>& parts, std::vector<v1::Facts>& facts)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Status OpenDatabase();
  void SetReader(std::unique_ptr<Sqlite> reader);
  absl::Status LoadEarlierState() ABSL_LOCKS_EXCLUDED(mutex_);
  void AbandonDatabase() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status ReplaceDamaged(const absl::Status& damage) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Write(StoreBatch batch) ABSL_LOCKS_EXCLUDED(mutex_);
  void KeepWriting() ABSL_LOCKS_EXCLUDED(mutex_);
  void ReportWriting(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Stops vouching for the parts that ended up to `end_time`.
  void ForgetUpTo(double end_time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Adds `stored` to `found`, sets the complete periods, and reports any damage to the writer.
  void AddStored(const absl::StatusOr<std::vector<SharedPart>>& stored,
                 std::vector<SharedPart>& found, v1::NodeInfo& info) ABSL_LOCKS_EXCLUDED(mutex_);
  double Now() const;

  std::atomic<uint64_t> max_bytes_;
  std::atomic<double> max_age_seconds_;
  const Instant start_;
  uint64_t last_sequence_ = 0;
  std::vector<store::Checkpoint> found_checkpoints_;

  // After Open, only the writing thread uses these two.
  std::optional<StateFolder> folder_;
  std::unique_ptr<Sqlite> writer_;

  TimedMutex reader_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::unique_ptr<Sqlite> reader_ ABSL_GUARDED_BY(reader_mutex_);

  absl::Mutex mutex_;
  std::deque<SharedPart> unsaved_ ABSL_GUARDED_BY(mutex_);  // In order of closing.
  size_t unsaved_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, SharedCheckpoint> unsaved_checkpoints_ ABSL_GUARDED_BY(mutex_);
  std::deque<v1::Facts> unsaved_facts_ ABSL_GUARDED_BY(mutex_);
  uint64_t additions_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t additions_saved_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status damage_ ABSL_GUARDED_BY(mutex_);  // Set when a reader finds the file damaged.
  bool failing_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::function<void()> on_new_records_ ABSL_GUARDED_BY(mutex_);
  double complete_since_time_ ABSL_GUARDED_BY(mutex_);
  std::vector<v1::Period> earlier_periods_ ABSL_GUARDED_BY(mutex_);

  std::thread thread_;
};

}  // namespace jobtop
