#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The archived runs that lack the scheduler's final word, and when to ask for it again. Not
// thread-safe.
class UnsettledRuns {
 public:
  // Runs that ended longer ago than this are left as they are.
  static constexpr double kLongestAgeSeconds = 7 * 86400;

  // Takes note of the runs that a job id now has.
  void Note(const std::string& job_id, const std::vector<v1::Run>& runs);

  // The facts of the runs of up to `most` jobs that are due. Each job is then due again after twice
  // as many intervals as before, until it is settled or has been tried for a few days.
  std::vector<v1::Facts> TakeDue(size_t most, double interval_seconds);

 private:
  struct Entry {
    std::vector<v1::Facts> runs;  // With only their ids, owner and times.
    double last_uptime = 0;       // When it was noted or last tried.
    int tries = 0;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace jobtop
