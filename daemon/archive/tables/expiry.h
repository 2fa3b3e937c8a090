#pragma once

#include <cmath>
#include <cstdint>

#include "absl/status/statusor.h"
#include "daemon/records/database.h"

namespace jobtop {

// Deletes everything that ended before some time, in steps that each take a brief transaction. Copy
// the object before a step, to go back to if the transaction fails. Not thread-safe.
class Expiry {
 public:
  explicit Expiry(double time) : time_(time) {}

  double time() const { return time_; }

  // Deletes some rows. Returns whether more may be left.
  absl::StatusOr<bool> Step(Database& database);

  // What the steps have deleted so far.
  int64_t runs() const { return runs_; }
  int64_t records() const { return records_; }

 private:
  double time_;
  size_t table_ = 0;
  double from_time_ = -INFINITY;  // The table's earlier rows have been dealt with.
  int64_t runs_ = 0;
  int64_t records_ = 0;
};

// Gives back the space of the months before `time` that expiry has emptied.
absl::Status DropExpiredMonths(Database& database, double time);

}  // namespace jobtop
