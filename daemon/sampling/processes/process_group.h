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
  // They stand above the job and wait for it. Of their counters, only what is added after they are
  // first seen belongs to the job.
  bool waits_for_job = false;
  // They have just moved into another job, which counts all that they do from now on.
  bool has_moved = false;
};

}  // namespace jobtop
