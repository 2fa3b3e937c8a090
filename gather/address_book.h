#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "schedulers/scheduler.h"

namespace jobtop {

// What the scheduler has said of hosts' addresses. A node's address can change between jobs, as in
// a cloud, but not while a job holds it. So an address serves for the jobs that had started when it
// was looked up, and a later job has it looked up again. Thread-safe.
class AddressBook {
 public:
  // A host, and when the latest of the jobs that it is needed for started. A time of 0 accepts any
  // address that is known.
  using Wanted = std::map<std::string, double>;

  // Asks about those hosts whose addresses are too old, in one query. If that fails, the old
  // addresses stay, and the next call asks again.
  void Renew(const Scheduler& scheduler, const Wanted& hosts);

  // The host's name, if no other address is known.
  std::string AddressOf(const std::string& host) const;

 private:
  struct Entry {
    std::string address;
    double newest_start_time =
        0;  // Of the jobs that had started by then, on the scheduler's clock.
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace jobtop
