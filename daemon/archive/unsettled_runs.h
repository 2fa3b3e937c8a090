#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Tracks the unsettled runs, which are the archived runs that lack the scheduler's final state, and
// says when to ask about each again. Not thread-safe.
class UnsettledRuns {
 public:
  // Runs that ended longer ago than this are left as they are.
  static constexpr double kLongestAgeSeconds = 7 * 86400;

  // `clock` must outlive this object.
  explicit UnsettledRuns(const Clock& clock) : clock_(clock) {}

  // Records the runs that a job id has after indexing. If all are settled, the job is dropped.
  void Note(const std::string& job_id, const std::vector<v1::Run>& runs);

  // Returns the runs of up to `most` jobs that are due, and counts that as a try. The wait doubles
  // with each try, until the job is settled or twelve tries have been made.
  std::vector<v1::Facts> PickDue(size_t most, double interval_seconds);

 private:
  struct Entry {
    std::vector<v1::Facts> runs;  // Only ids, owner and times are set.
    double last_uptime = 0;       // When the job was noted or last tried.
    int tries = 0;
  };

  const Clock& clock_;
  std::map<std::string, Entry> entries_;
};

}  // namespace jobtop
