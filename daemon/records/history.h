#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <atomic>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/config.h"
#include "daemon/records/live_parts.h"
#include "daemon/records/part_filter.h"
#include "daemon/records/part_tables.h"
#include "daemon/records/state_folder.h"

namespace jobtop {

// A node's closed parts, and the checkpoints of its open ones. A thread of its own writes them to
// disk. What it cannot write stays in memory, the latest 8 MiB of it. Thread-safe.
class History {
 public:
  // With no folder it only has its memory. It fails only if the folder is not for it to use.
  static absl::StatusOr<std::unique_ptr<History>> Open(const Config::Store& config, Instant start);
  History(const Config::Store& config, Instant start);

  // Writes what is waiting.
  ~History();
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // What earlier daemons left. For the sampling thread.
  uint64_t last_sequence() const { return last_sequence_; }
  std::vector<store::Checkpoint> TakeCheckpoints() { return std::move(found_checkpoints_); }

  // None waits for the disk.
  void AddClosed(SharedPart record);
  void AddCheckpoint(store::Checkpoint checkpoint);
  void AddFacts(v1::Facts facts);  // Of an attempt that has ended.
  bool keeps_checkpoints() const { return folder_.has_value(); }

  // The closed parts that `filter` admits, perhaps some twice, and the times for which none is
  // missing. It first gives the disk a moment, so that what a caller has seen survives a crash.
  std::vector<SharedPart> Find(const PartFilter& filter, v1::NodeInfo& info);

  // Those of the attempts of that job that can be read.
  std::vector<v1::Facts> FactsOf(const std::string& job_id);

  // `on_news` is called, from any thread and with a lock held, when there may be more to push. Null
  // for none.
  void OnNews(std::function<void()> on_news);

  // As AddStoredSince. The push gets the periods that it completes.
  absl::StatusOr<bool> AddToPush(v1::PushRequest& push);

  // Takes over the limits on size and age.
  void SetLimits(const Config::Store& config);

  // Whether the last attempt to write failed.
  bool is_failing();

  // What cannot be stored now.
  void GetUnstored(std::vector<SharedPart>& parts, std::vector<v1::Facts>& facts);

 private:
  absl::Status OpenDatabase();
  void AbandonDatabase();
  absl::Status ReplaceDamaged(const absl::Status& damage);
  absl::Status Write(StoreBatch batch);
  void KeepWriting();
  void ReportWriting(const absl::Status& status);
  void ForgetUpTo(double end_time);
  double Now() const;

  std::atomic<uint64_t> max_bytes_;
  std::atomic<double> max_age_seconds_;
  const Instant start_;
  uint64_t last_sequence_ = 0;
  std::vector<store::Checkpoint> found_checkpoints_;

  // The writing thread's.
  std::optional<StateFolder> folder_;
  std::unique_ptr<Sqlite> writer_;

  std::timed_mutex reader_mutex_;
  std::unique_ptr<Sqlite> reader_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<SharedPart> unsaved_;  // In order of closing.
  size_t unsaved_bytes_ = 0;
  std::map<uint64_t, SharedCheckpoint> unsaved_checkpoints_;
  std::deque<v1::Facts> unsaved_facts_;
  uint64_t additions_ = 0;
  uint64_t additions_saved_ = 0;
  absl::Status damage_;  // What a reader has found.
  bool failing_ = false;
  bool stopping_ = false;
  std::function<void()> on_news_;
  double complete_since_time_;
  std::vector<v1::Period> earlier_periods_;

  std::thread thread_;
};

}  // namespace jobtop
