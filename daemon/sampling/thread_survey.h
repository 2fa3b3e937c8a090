#pragma once

#include <optional>

#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Builds a part's v1::Survey: the sum of censuses of the job's threads, which are made now and then
// even when nobody views the job. They are frequent at first, so that a short job has several.
class ThreadSurvey {
 public:
  ThreadSurvey(double start_uptime, double interval_seconds);

  // Whether a sample at this time must read what a census needs.
  bool IsDue(double uptime) const { return uptime >= due_uptime_; }

  // Adds a census of `processes`, and plans the next. The job began at `start_uptime`.
  void Add(const TrackedProcesses& processes, double uptime, double start_uptime,
           double interval_seconds);

  void Describe(v1::Part& part) const;
  void Restore(const v1::Part& part);

 private:
  double due_uptime_;
  std::optional<v1::Survey> sum_;
};

}  // namespace jobtop
