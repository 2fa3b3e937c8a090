#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Caches what the scheduler has said of hosts' addresses. A node's address can change between jobs,
// as in a cloud, but not while a job holds the node. So an address serves for the jobs that had
// started when it was looked up, and a later job causes a new lookup. Thread-safe.
class AddressCache {
 public:
  // Maps each host to the start time of the latest job for which it is needed. A time of 0 accepts
  // any address that is known.
  using Wanted = std::map<std::string, double>;

  // Asks about those hosts whose addresses are too old, in one query. If that fails, the old
  // addresses stay, and the next call asks again.
  void Renew(const Scheduler& scheduler, const Wanted& hosts);

  // The host's address, or its name if no other address is known.
  std::string AddressOf(const std::string& host) const;

 private:
  struct Entry {
    std::string address;
    // The start of the latest job for which the address was looked up, on the scheduler's clock.
    double newest_start_time = 0;
  };

  mutable absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
