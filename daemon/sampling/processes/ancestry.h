#pragma once

#include <sys/types.h>

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// A link from a child to its parent. Pids are reused, so the parent is the last process with that
// pid to start before the child.
struct Parentage {
  pid_t parent = 0;
  double start_uptime = 0;  // When the child started, at the latest.
};

// Finds the process that inherits a child's counters when the child's parent has gone too, within
// one sample.
class Ancestry {
 public:
  // If the start is uncertain, `start_uptime` is the earliest that it can have been.
  void AddGone(pid_t pid, double start_uptime, Parentage parentage) {
    gone_[pid].push_back({start_uptime, parentage});
  }

  // Returns the first link up the chain whose parent has not gone.
  Parentage Resolve(Parentage link, TrackedProcesses& live);

  // Returns the link's parent, or null if that is not among `live`.
  static TrackedProcess* LivingParent(Parentage link, TrackedProcesses& live);

 private:
  struct Gone {
    double start_uptime = 0;
    Parentage link;
  };

  Gone* GoneParent(Parentage link, TrackedProcesses& live);

  absl::flat_hash_map<pid_t, std::vector<Gone>> gone_;
};

}  // namespace jobtop
