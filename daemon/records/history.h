#pragma once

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
#include "daemon/records/age_clock.h"
#include "daemon/records/live_parts.h"
#include "daemon/records/part_filter.h"
#include "daemon/records/part_tables.h"
#include "daemon/records/state_folder.h"
#include "daemon/records/store_account.h"
#include "daemon/records/store_log.h"
#include "daemon/records/store_status.h"
#include "daemon/records/timed_mutex.h"

namespace jobtop {

// A node's store: its closed parts, the checkpoints of its open parts, and the facts of runs that
// have ended. A thread of its own writes them to disk. While that is not possible, the latest 8 MiB
// of parts stay in memory. Whatever it deletes or cannot read is logged and counted. Thread-safe.
class History {
 public:
  // With no folder in `config`, records are kept only in memory. Fails only if this daemon must not
  // use the folder, as when another daemon has it. A full or failing disk is not an error here.
  // With `feeds_archive`, a part is given up unpushed only for lack of room, and counts as lost.
  static absl::StatusOr<std::unique_ptr<History>> Open(const Config::Store& config, Instant start,
                                                       bool feeds_archive = false);
  History(const Config::Store& config, Instant start, bool feeds_archive = false);

  // Writes the records that are still waiting.
  ~History();
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // The highest sequence number, and the checkpoints, that earlier daemons left in the folder. Only
  // the sampling thread may call these two.
  uint64_t last_sequence() const { return last_sequence_; }
  std::vector<store::Checkpoint> TakeCheckpoints() { return std::move(found_checkpoints_); }

  // These queue a record for writing, and never wait for the disk. The facts must be those of a run
  // that has ended. A closed part's timeline is rounded here, so that all its copies agree.
  void AddClosed(const SharedPart& exact) ABSL_LOCKS_EXCLUDED(mutex_);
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

  // Tells this store from any other of the same node name. It is empty if there is no folder.
  std::string store_id() ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds stored records to `push`, as AddStoredSince does, and returns whether more are left. The
  // last push of a series also gets the periods from which no part is missing. Every push gets the
  // losses, even if the store cannot be read.
  absl::StatusOr<bool> AddToPush(v1::PushRequest& push) ABSL_LOCKS_EXCLUDED(mutex_);

  // Notes that the archive has taken `push`, and has answered with `bookmark`.
  void MarkPushed(const v1::PushRequest& push, const std::string& bookmark)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Adopts the configuration's limits on size and age, from the next write on.
  void SetLimits(const Config::Store& config, bool feeds_archive) ABSL_LOCKS_EXCLUDED(mutex_);

  StoreStatus Status() ABSL_LOCKS_EXCLUDED(mutex_);

  // Gets the records that are only in memory because there is no folder, or writes are failing.
  void GetUnstored(std::vector<SharedPart>& parts, std::vector<v1::Facts>& facts)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  static size_t BytesOf(const SharedPart& record) { return record->part.SpaceUsedLong(); }

  absl::Status OpenDatabase();
  void SetReader(std::unique_ptr<Sqlite> reader);
  absl::Status LoadEarlierState() ABSL_LOCKS_EXCLUDED(mutex_);
  void AbandonDatabase() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status ReplaceDamaged(const absl::Status& damage) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Write(StoreBatch batch) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<Pruned> WriteAndPrune(const StoreBatch& batch, double now)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void RemoveWritten(const StoreBatch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void KeepWriting() ABSL_LOCKS_EXCLUDED(mutex_);
  void ReportWriting(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Stops vouching for the parts that ended up to `end_time`.
  void ForgetUpTo(double end_time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Stops vouching for the time around and before a part that is gone.
  void ForgetPart(double end_time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Runs `read` on one snapshot of the database, if there is one, and deals with the damage that it
  // finds.
  absl::Status ReadStored(const std::function<absl::Status(Sqlite&, DamagedRows&)>& read)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void NoteDamage(const DamagedRows& rows) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  double Now() const;

  StoreLog log_;
  const Instant start_;
  uint64_t last_sequence_ = 0;
  std::vector<store::Checkpoint> found_checkpoints_;

  // After Open, only the writing thread uses these three.
  std::optional<StateFolder> folder_;
  std::unique_ptr<Sqlite> writer_;
  AgeClock age_clock_;

  TimedMutex reader_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::unique_ptr<Sqlite> reader_ ABSL_GUARDED_BY(reader_mutex_);

  absl::Mutex mutex_;
  StoreAccount account_ ABSL_GUARDED_BY(mutex_){log_};
  StoreStatus status_ ABSL_GUARDED_BY(mutex_);  // The limits, and all that account_ does not know.
  std::deque<SharedPart> unsaved_ ABSL_GUARDED_BY(mutex_);  // In order of closing.
  size_t unsaved_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, SharedCheckpoint> unsaved_checkpoints_ ABSL_GUARDED_BY(mutex_);
  std::deque<v1::Facts> unsaved_facts_ ABSL_GUARDED_BY(mutex_);
  DamagedRows unsaved_damage_ ABSL_GUARDED_BY(mutex_);
  uint64_t additions_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t additions_saved_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status damage_ ABSL_GUARDED_BY(mutex_);  // Set when a reader finds the file damaged.
  bool failing_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::function<void()> on_new_records_ ABSL_GUARDED_BY(mutex_);
  double complete_since_time_ ABSL_GUARDED_BY(mutex_);
  double forgotten_time_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<v1::Period> earlier_periods_ ABSL_GUARDED_BY(mutex_);

  std::thread thread_;
};

}  // namespace jobtop
