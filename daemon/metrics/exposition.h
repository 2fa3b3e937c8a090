#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "daemon/records/live_parts.h"

namespace jobtop {

// The text of /metrics. docs/monitoring.md lists the series. Thread-safe.
class Exposition {
 public:
  static constexpr int kFinalScrapes = 4;

  // `ledger` must outlive it.
  explicit Exposition(const LiveParts& live_parts) : live_parts_(live_parts) {}

  // Keeps a part that has closed for the next few scrapes.
  void AddClosed(const v1::Part& part);

  // It can block on the database of users.
  std::string Scrape(bool with_jobstats);

 private:
  struct Finished {
    SharedPart record;
    int scrapes = 0;
  };

  const LiveParts& live_parts_;
  std::mutex mutex_;
  std::deque<Finished> finished_;
};

}  // namespace jobtop
