#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/run_channel.h"

namespace jobtop {

struct ChildOutcome {
  int start_error = 0;  // The errno of a command that could not be started. The rest is then unset.
  int wait_status = 0;
  bool interrupted_at_terminal = false;
  double wall_seconds = 0;
  WaitReport usage;  // Of the command, and of the orphans that ended before it.
};

// Runs a command with this process's streams, environment and signal settings, passes signals on to
// it, and waits for it and for its orphans. The process must have no other threads. The use of the
// child `unrelated` is not counted.
ChildOutcome RunChild(const std::vector<std::string>& arguments, pid_t unrelated);

}  // namespace jobtop
