#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/current.h"
#include "common/worker_pool.h"

namespace jobtop {

// Decides who may see jobs that are not their own. Thread-safe.
class Access {
 public:
  // `daemon_uids` are the accounts that daemons run as.
  Access(std::vector<uid_t> daemon_uids, std::vector<std::string> support_groups);
  void Configure(std::vector<uid_t> daemon_uids, std::vector<std::string> support_groups);

  // Whether the user may see every job: a daemon, a site tool, or a member of a support group.
  // Waits up to a second for the group database, and then goes by its last answer, if any.
  bool SeesAll(uid_t uid);

  bool IsDaemon(uid_t uid) const;

 private:
  struct Cache;

  Current<Cache> cache_{nullptr};
  WorkerPool lookups_{4};
};

}  // namespace jobtop
