#pragma once

#include <array>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/records/losses.h"

namespace jobtop {

// Logs what a node's store gives up. The first event of a kind is logged at once, and later ones
// are summed up in a line every ten minutes. Thread-safe.
class StoreLog {
 public:
  enum class Event {
    kDeletedForAge,
    kDeletedForRoom,
    kDroppedFromMemory,
    kDamaged,
    kLostUnpushed,  // This stays last, because it sizes the array of sums.
  };

  // Logs the sums that are still waiting.
  ~StoreLog();

  // Only adds to a sum, and so never blocks on the log.
  void Add(Event event, const PartTally& records) ABSL_LOCKS_EXCLUDED(mutex_);

  // Logs the sums that are due at `uptime`, and returns when the next is due, or infinity.
  double Flush(double uptime) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Sum {
    PartTally records;
    double due_uptime = 0;
  };

  absl::Mutex mutex_;
  std::array<Sum, static_cast<size_t>(Event::kLostUnpushed) + 1> sums_ ABSL_GUARDED_BY(mutex_);
};

// "that ended at TIME", or "that ended between TIME and TIME".
std::string DescribeEndTimes(const PartTally& records);

}  // namespace jobtop
