#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "daemon/archive/engines/engine.h"
#include "daemon/archive/tables/pushes.h"

namespace jobtop {

// The daemon's one connection for writing to the archive. It connects again after it has been lost,
// and logs and remembers what fails. Thread-safe.
class ArchiveWriter {
 public:
  // `engine` and `clock` must outlive the writer.
  ArchiveWriter(Engine& engine, const Clock& clock) : engine_(engine), clock_(clock) {}

  // Connects now. Fails only if waiting cannot help.
  absl::Status Open();

  // Returns the push's bookmark once its records are on disk. The pushes that wait at the same time
  // share a transaction.
  absl::StatusOr<std::string> Store(PackedPush push, const std::string& configured_cluster);

  // Runs `work` in a transaction. `task` says what the work does, as in "cannot index jobs".
  absl::Status Transact(const std::string& task,
                        const std::function<absl::Status(Database&)>& work);

  // Why some task fails or is stuck at present, or would fail for lack of room. The message is a
  // clause that begins with "cannot". It does not wait for the database.
  absl::Status status() const;

  // Whether nodes may be holding records because of a failure, now or a moment ago.
  bool may_lack_records() const;

  // When a task last failed, or the writer was made. Nodes could not be heard until then.
  double last_failure_uptime() const;

 private:
  struct Waiting {
    PackedPush push;
    bool is_done = false;
  };
  struct Failure {
    absl::Status status;
    double uptime = 0;
  };

  // Only the thread that has set is_busy_ may call this.
  absl::Status RunTransaction(const std::function<absl::Status(Database&)>& work);

  void NoteOutcome(const std::string& task, const absl::Status& status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Engine& engine_;
  const Clock& clock_;
  std::unique_ptr<Database> database_;  // Used by the thread that has set is_busy_.

  mutable absl::Mutex mutex_;
  bool is_busy_ ABSL_GUARDED_BY(mutex_) = false;
  double busy_since_uptime_ ABSL_GUARDED_BY(mutex_) = 0;  // On the real clock.
  // While both pushes and other tasks wait, they take turns.
  bool was_push_last_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<Waiting*> pushes_ ABSL_GUARDED_BY(mutex_);
  int waiting_tasks_ ABSL_GUARDED_BY(mutex_) = 0;
  double refusal_uptime_ ABSL_GUARDED_BY(mutex_) = -INFINITY;
  bool have_records_failed_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, Failure> failure_of_task_ ABSL_GUARDED_BY(mutex_);
  double last_failure_uptime_ ABSL_GUARDED_BY(mutex_) = clock_.Uptime();
};

}  // namespace jobtop
