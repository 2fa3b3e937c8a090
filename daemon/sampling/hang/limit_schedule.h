#pragma once

#include <optional>

namespace jobtop {

// Decides when to take a job's stacks so that they are fresh at its time limit, and for how long to
// keep them. Times are on the wall clock, as the scheduler's are.
//
// The node may not know the limit, and a limit can be raised. Most limits are round, though. So a
// job of ten minutes or more that has no known limit ahead gets its stacks taken before each round
// age, and loses them again if it lives on.
class LimitSchedule {
 public:
  struct Times {
    double now = 0;
    std::optional<double> start;  // Empty if the job can have no limit.
    std::optional<double> limit;
    double interval_seconds = 0;
  };

  // Returns the limit that is so near that stacks are due, unless they have been taken for it.
  std::optional<double> DueLimit(const Times& times) const;
  void NoteTaken(double limit) { taken_limit_ = limit; }

  // Whether the job has outlived the limit for which stacks were last taken.
  bool HasOutlivedLimit(double now) const;
  // Whether a job that ends now can have been stopped by that limit.
  bool MayHaveTimedOut(double now) const;

  // Carries on with stacks that an earlier daemon took at `take_time`.
  void Restore(double take_time, const Times& times);

 private:
  double taken_limit_ = 0;
};

}  // namespace jobtop
