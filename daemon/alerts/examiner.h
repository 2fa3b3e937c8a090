#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/alerts/alert_context.h"
#include "daemon/archive/tables/clusters.h"
#include "daemon/archive/tables/watched_jobs.h"
#include "gather/cluster.h"
#include "model/report/report.h"

namespace jobtop {

// Joins the nodes of the jobs that pushes have marked, and turns their events into alerts and
// deliveries. Several daemons can do that on one database, since each alert is made in the
// transaction that reads the earlier ones. Only one thread may call Examine.
class Examiner {
 public:
  explicit Examiner(AlertContext context) : context_(std::move(context)) {}

  // Deals with the jobs that are due. Returns whether more are.
  bool Examine();

  // Why running jobs could not be examined the last time, or OK.
  absl::Status status() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // One job, and what is to be done about it.
  struct Case {
    WatchedJob job;
    std::vector<AssessedRun> runs;   // Those whose events may get alerts, the oldest first.
    std::optional<double> due_time;  // Empty if the job need not be watched any longer.
    // The archive's records, if the job may be running and the scheduler has to be asked.
    std::optional<std::vector<NodeAnswer>> records;
  };
  struct Site {
    std::string name;
    Cluster::Shared cluster;
    double query_time = 0;  // When the scheduler may be asked again.
  };

  void Forget(const Config& config, double now);
  absl::StatusOr<Site*> SiteOf(ClusterId id, const Clusters& clusters,
                               const std::shared_ptr<const Config>& config);
  absl::Status ExamineCluster(Site& site, const std::vector<WatchedJob>& jobs);
  absl::Status Load(const Config& config, const std::vector<WatchedJob>& jobs,
                    std::vector<Case>& cases) const;
  void AddRunningJobs(Site& site, std::vector<Case>& cases);
  absl::Status Settle(Database& database, const Site& site, const Case& each) const;
  void SetStatus(absl::Status status) ABSL_LOCKS_EXCLUDED(mutex_);

  const AlertContext context_;
  std::shared_ptr<const Config> config_of_sites_;
  std::map<ClusterId, Site> sites_;
  double forget_uptime_ = 0;
  mutable absl::Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace jobtop
