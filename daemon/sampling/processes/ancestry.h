#pragma once

#include <sys/types.h>

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Ids are reused, so a parent is the last process with that id to start before its child.
struct Parentage {
  pid_t parent = 0;
  double start_uptime = 0;  // The child's.
};

// Finds who inherits a process's counters when its parent has gone too, within one sample.
class Ancestry {
 public:
  void AddGone(pid_t pid, Parentage parentage) {
    gone_[pid].push_back({parentage.start_uptime, parentage});
  }

  // The first link up the chain whose parent has not gone.
  Parentage Resolve(Parentage link, TrackedProcesses& live);

  // Null if that parent is not among `live`.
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
