#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Works out how fast the offsets of open files move, from the readings that callers ask for.
// Programs read in bursts, so a rate is a mean over the last 10 to 20 s of such readings. It keeps
// only a hash of each path, and forgets a file that nobody looks at. Thread-safe.
class OffsetRates {
 public:
  // A rate needs two readings this far apart.
  static constexpr double kShortestSeconds = 0.5;

  // Notes the offsets of the process's open_files, as read at `uptime`, and sets the rates that are
  // known. Returns false if the process has not been read for long enough to have any.
  bool Observe(double uptime, v1::Process& process) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Reading {
    double uptime = 0;
    uint64_t offset_bytes = 0;
  };

  // The rate is measured from `base`, whose place `next_base` takes in time.
  struct Track {
    Reading base;
    Reading next_base;
    Reading last;
  };

  absl::Mutex mutex_;
  // The key is the pid, the descriptor and the hash of its path.
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, size_t>, Track> tracks_
      ABSL_GUARDED_BY(mutex_);
  double pruned_uptime_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace jobtop
