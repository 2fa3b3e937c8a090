#pragma once

#include <memory>
#include <string>

#include "collectors/node/machine.h"
#include "collectors/procfs/proc_fs.h"
#include "daemon/sampling/hang/hang_context.h"
#include "daemon/sampling/notice/event_context.h"

namespace jobtop {

// What all jobs on a node share.
struct NodeContext {
  std::string name;
  double interval_seconds = 0;  // The time between ticks.
  Machine machine;
  std::shared_ptr<const ProcFs> proc;
  bool is_over_budget = false;  // The daemon's CPU budget has cut the sampling.
  int thrift = 1;               // See Pace.
  HangContext hangs;
  EventContext events;
};

}  // namespace jobtop
