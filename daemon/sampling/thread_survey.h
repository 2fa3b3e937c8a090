#pragma once

#include <memory>
#include <optional>

#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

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

  // Null until the first census has been made.
  std::shared_ptr<const v1::ProcessCensus> last_census() const { return last_census_; }

  void Describe(v1::Part& part) const;
  void Restore(const v1::Part& part);

 private:
  double due_uptime_;
  std::optional<v1::Survey> sum_;
  std::shared_ptr<const v1::ProcessCensus> last_census_;
};

}  // namespace jobtop
