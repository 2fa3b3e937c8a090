#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "schedulers/job_layout.h"

namespace jobtop {

// The processes in one place of a job.
struct ProcessGroup {
  std::shared_ptr<const Place> place;
  std::vector<pid_t> pids;
  // These processes stand above the job and wait for it. Only what is added to their counters after
  // they are first seen belongs to the job.
  bool waits_for_job = false;
  // These processes have just moved into another job, which counts all that they do from here on.
  bool has_moved = false;
};

}  // namespace jobtop
