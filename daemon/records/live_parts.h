#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include <atomic>

#include "common/posix.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// A part as of one sample. It never changes once it is shared.
struct PartRecord {
  v1::Part part;
  std::optional<std::vector<v1::Process>> processes;  // Only while somebody views them.
  std::optional<v1::ProcessCensus> census;            // Likewise.
};
using SharedPart = std::shared_ptr<const PartRecord>;

// What callers want of a part, beyond its figures.
struct Viewing {
  bool processes = false;
  bool census = false;
  bool all_threads = false;
  std::set<pid_t> threads_of;

  void Add(const Viewing& other);
  bool operator==(const Viewing&) const = default;
};

// Where the sampling thread and the callers meet. Callers read what was last published, and can ask
// for a fresh sample. Thread-safe, and free of I/O.
class LiveParts {
 public:
  // By the sequence number of the part.
  using Requests = std::map<uint64_t, Viewing>;

  // For the sampling thread. `closings` is how many parts have closed since the last time.
  // Publishing answers the requests that were taken before.
  int requests_fd() const { return has_requests_.fd(); }
  Requests TakeRequests();
  bool has_waiting_callers() const;
  void Publish(std::vector<SharedPart> open_parts, size_t closings, bool is_tick);

  // The time between ticks.
  double interval_seconds() const { return interval_seconds_; }
  void set_interval_seconds(double seconds) { interval_seconds_ = seconds; }

  // The open parts for which `wanted` holds. It must be quick.
  std::vector<SharedPart> Find(const std::function<bool(const v1::Part&)>& wanted) const;

  // Waits for a fresh sample of these parts, but no longer than `seconds`.
  void Refresh(const Requests& requests, double seconds);

  // Ticks and closed parts so far, and a wait of at most `seconds` for one more of either.
  struct Progress {
    uint64_t ticks = 0;
    uint64_t closings = 0;

    bool operator==(const Progress&) const = default;
  };
  Progress progress() const;
  Progress AwaitProgress(Progress seen, double seconds) const;
  bool is_watched() const;  // Somebody has begun such a wait in the last seconds.

  // Ends all waits, now and later.
  void Close();
  bool closed() const;

 private:
  Wakeup has_requests_;
  std::atomic<double> interval_seconds_ = 2;
  mutable std::atomic<double> watched_until_ = 0;
  mutable std::mutex mutex_;
  mutable std::condition_variable published_;
  std::vector<SharedPart> open_parts_;
  Progress progress_;
  Requests requests_;
  uint64_t requests_made_ = 0;
  uint64_t requests_taken_ = 0;
  uint64_t requests_answered_ = 0;
  bool closed_ = false;
};

}  // namespace jobtop
