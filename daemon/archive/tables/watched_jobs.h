// The jobs that may be due for an alert, and the alerts that have been made about them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "jobtop/v1/event.pb.h"

namespace jobtop {

struct WatchedJob {
  ClusterId cluster = kNoCluster;
  std::string job_id;
  double mark_time = 0;
};

// Makes the jobs `with_news` due now. The `others` become due only if they are not watched yet.
absl::Status WatchJobs(Database& database, ClusterId cluster,
                       const std::set<std::string>& with_news, const std::set<std::string>& others,
                       double now);

// Returns the jobs that have been due the longest.
absl::StatusOr<std::vector<WatchedJob>> FindDueJobs(Database& database, size_t most, double now);

// Says when a job is next due, or with nothing that it is no longer watched. This does nothing if
// news of the job has come since it was found.
absl::Status SetDueTime(Database& database, const WatchedJob& job, std::optional<double> time);

// Forgets the jobs that were due before `time`.
absl::Status ForgetWatchedJobs(Database& database, double time);

struct AlertRow {
  std::string id;
  std::string display_id;
  v1::EventKind kind = v1::EVENT_KIND_UNSPECIFIED;
  double seen_time = 0;
  std::string mail;
};

struct PastAlert {
  v1::EventKind kind = v1::EVENT_KIND_UNSPECIFIED;
  double seen_time = 0;
  // When the command got the alert, or else when it was made. Empty while it is being tried.
  std::optional<double> told_time;
};

absl::StatusOr<std::vector<PastAlert>> ReadPastAlerts(Database& database, const WatchedJob& job,
                                                      bool is_dry);

absl::Status AddAlert(Database& database, const WatchedJob& job, const AlertRow& alert, bool is_dry,
                      double now);

// Returns the ids, as users write them, of the jobs that one mail covers. Those are the jobs with
// the same kind of event as the alert that was made with the mail, at `made_time`.
absl::StatusOr<std::vector<std::string>> JobsOfMail(Database& database, const std::string& mail,
                                                    bool is_dry, double made_time);

// Deletes the alerts, and their deliveries, that were made before `time`, unless their job is still
// watched.
absl::Status ForgetAlerts(Database& database, double time);

}  // namespace jobtop
