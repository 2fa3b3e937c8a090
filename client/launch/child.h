#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/run_channel.h"

namespace jobtop {

// How a command ended, and what it used.
struct ChildOutcome {
  int start_error = 0;  // The errno if the command could not be started. The rest is then unset.
  int wait_status = 0;
  bool interrupted_at_terminal = false;  // The user pressed Ctrl-C while the command ran.
  double wall_seconds = 0;
  WaitReport usage;  // Covers the command, and those of its orphans that ended before it did.
};

// Runs a command with this process's streams, environment and signal settings, passes signals on to
// it, and waits until it ends. Its orphans become this process's children, and are reaped
// meanwhile. The usage of the child `unrelated` is not counted. This process must have no other
// threads.
ChildOutcome RunChild(const std::vector<std::string>& arguments, pid_t unrelated);

}  // namespace jobtop
