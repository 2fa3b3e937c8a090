#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/posix.h"
#include "daemon/records/viewing.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// A part as of one sample. A record never changes once it is shared.
struct PartRecord {
  v1::Part part;
  std::optional<std::vector<v1::Process>> processes;     // Set only while somebody views them.
  std::optional<v1::ProcessCensus> census;               // Set only while somebody views it.
  std::shared_ptr<const v1::ProcessCensus> last_census;  // It can be null, or a minute old.
  bool awaits_ranks = false;  // The ranks of some of `processes` have yet to be read.
};
using SharedPart = std::shared_ptr<const PartRecord>;

// The open parts of a node, shared between the sampling thread and the threads that serve calls.
// Callers read what was last published, and can ask for a fresh sample. Thread-safe, and free of
// I/O.
class LiveParts {
 public:
  // The parts that callers want sampled, by sequence number.
  using Requests = std::map<uint64_t, Viewing>;

  // The next four functions are for the sampling thread. The descriptor is readable while callers
  // wait for a sample. Publish adds or replaces the open parts in `changed`, removes those whose
  // sequence numbers are in `closed`, and answers the requests that were taken before it.
  int requests_fd() const { return has_requests_.fd(); }
  Requests TakeRequests();
  bool has_waiting_callers() const;
  void Publish(std::vector<SharedPart> changed, const std::vector<uint64_t>& closed, bool is_tick);

  // The time between ticks.
  double interval_seconds() const { return interval_seconds_; }
  void set_interval_seconds(double seconds) { interval_seconds_ = seconds; }

  // The open parts for which `wanted` holds. `wanted` runs under the lock, so it must be quick.
  std::vector<SharedPart> Find(const std::function<bool(const v1::Part&)>& wanted) const;

  // Waits for a fresh sample of these parts, but no longer than `seconds`.
  void Refresh(const Requests& requests, double seconds);

  // The numbers of ticks and of closed parts so far.
  struct Progress {
    uint64_t ticks = 0;
    uint64_t closings = 0;

    bool operator==(const Progress&) const = default;
  };
  Progress progress() const;
  // Waits at most `seconds` for the progress to differ from `seen`, and returns the progress.
  Progress AwaitProgress(Progress seen, double seconds) const;
  // Whether somebody is in AwaitProgress, or was within the last few seconds.
  bool is_watched() const;

  // Ends all waits, now and later.
  void Close();
  bool closed() const;

 private:
  Wakeup has_requests_;
  std::atomic<double> interval_seconds_ = 2;
  mutable std::atomic<double> watched_until_ = 0;
  mutable absl::Mutex mutex_;
  std::map<uint64_t, SharedPart> open_parts_ ABSL_GUARDED_BY(mutex_);  // By sequence number.
  Progress progress_ ABSL_GUARDED_BY(mutex_);
  Requests requests_ ABSL_GUARDED_BY(mutex_);
  uint64_t requests_made_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t requests_taken_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t requests_answered_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace jobtop
