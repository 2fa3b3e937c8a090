#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "collectors/procfs/proc_fs.h"
#include "daemon/sampling/discovery/job_scope.h"

namespace jobtop {

// Finds the one job of `jobtop run`: whatever descends from `ancestor` and starts after the first
// call of FindNewJobs. The ancestor must be a subreaper, so that processes that detach still
// descend from it.
class DescendantsFinder final : public JobFinder {
 public:
  DescendantsFinder(std::shared_ptr<const ProcFs> proc, pid_t ancestor, uid_t owner)
      : proc_(std::move(proc)), ancestor_(ancestor), owner_(owner) {}

  std::vector<FoundJob> FindNewJobs(double uptime, bool is_tick) override;

 private:
  std::shared_ptr<const ProcFs> proc_;
  pid_t ancestor_;
  uid_t owner_;
  bool found_ = false;
};

}  // namespace jobtop
