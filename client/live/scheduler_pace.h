#pragma once

#include "common/token_bucket.h"

namespace jobtop {

// Decides when a live view may next query the scheduler. However its jobs behave, a view makes no
// more than kBurst queries, plus one for each minute that it has been open.
class SchedulerPace {
 public:
  static constexpr double kBurst = 10;

  // What the view's jobs are doing, which decides how soon a query is useful.
  enum class Situation {
    kRunning,   // One job is running, and its nodes will show when that changes.
    kChanging,  // The view is a list, to which the scheduler may add jobs.
    kPending,   // The job waits to start.
    kInDoubt,   // The job has probably ended, paused or resumed. Only the scheduler can confirm it.
  };

  // `uptime` is the time of the first query, which the caller has already made.
  explicit SchedulerPace(double uptime);

  void Observe(Situation situation, double uptime);
  void NoteQuery(double uptime);

  // The uptime at which the next query should be made.
  double due_uptime() const;

 private:
  Situation situation_ = Situation::kRunning;
  double query_uptime_;
  double changed_uptime_ = 0;
  int queries_in_situation_ = 0;
  TokenBucket budget_;
};

}  // namespace jobtop
