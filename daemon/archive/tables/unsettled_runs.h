// The unsettled runs, which are the archived runs that lack the scheduler's final state, and when
// to ask the scheduler about each again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Runs that ended longer ago than this are left as they are.
inline constexpr double kLongestUnsettledSeconds = 7 * 86400;

// Collects what indexing finds out about which jobs are unsettled.
class UnsettledJobs {
 public:
  // `interval_seconds` is scheduler.query_interval.
  UnsettledJobs(ClusterId cluster, double interval_seconds, double now);

  // Takes the runs that a job id has after indexing.
  void Note(const std::string& job_id, const std::vector<v1::Run>& runs);

  absl::Status Write(Database& database) const;

 private:
  struct Unsettled {
    std::string job_id;
    double end_time = 0;
    std::string record;
  };

  const ClusterId cluster_;
  const double due_time_;
  const double oldest_time_;
  std::set<std::string> settled_;
  std::vector<Unsettled> unsettled_;
};

// Returns the runs of up to `most` jobs that are due, with only their ids, owners and times, and
// counts that as a try. The wait doubles with each try, until twelve tries have been made.
absl::StatusOr<std::vector<v1::Facts>> PickDueRuns(Database& database, ClusterId cluster,
                                                   size_t most, double interval_seconds,
                                                   double now);

// Gives each job its twelve tries again. An administrator who has mended the scheduler's commands
// restarts the archive, which then calls this.
absl::Status RenewTries(Database& database, double now);

absl::Status ForgetUnsettledBefore(Database& database, double time);

}  // namespace jobtop
