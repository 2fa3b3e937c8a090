#pragma once

#include <deque>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/records/history.h"
#include "daemon/records/live_parts.h"

namespace jobtop {

// Builds the text of /metrics. docs/monitoring.md lists the series. Thread-safe.
class Exposition {
 public:
  static constexpr int kFinalScrapes = 4;

  // `live_parts` and `history` must outlive this object.
  Exposition(const LiveParts& live_parts, History& history)
      : live_parts_(live_parts), history_(history) {}

  // Keeps a part that has closed for the next few scrapes.
  void AddClosed(const v1::Part& part);

  // Scraping can block on the user database.
  std::string Scrape(bool with_jobstats);

 private:
  struct Finished {
    SharedPart record;
    int scrapes = 0;
  };

  const LiveParts& live_parts_;
  History& history_;
  absl::Mutex mutex_;
  std::deque<Finished> finished_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
