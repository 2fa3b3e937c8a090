#include <map>

#include "absl/synchronization/mutex.h"
#include "client/live/feed.h"
#include "client/shared/past_runs.h"
#include "client/shared/usage_reports.h"
#include "client/web/history_sources.h"
#include "client/web/portals.h"
#include "common/status.h"
#include "common/users.h"
#include "gather/cluster_plan.h"
#include "schedulers/registry/registry.h"
#include "views/pages/overview_page.h"

namespace jobtop {
namespace {

absl::StatusOr<std::optional<uid_t>> OwnerInQuestion(const Visitor& visitor,
                                                     const PageQuestion& question) {
  if (question.user == visitor.name) return visitor.uid;
  if (!visitor.sees_all)
    return absl::PermissionDeniedError("only support staff may see other users' jobs");
  if (question.user.empty()) return std::nullopt;
  if (const std::optional<uid_t> uid = FindUser(question.user)) return uid;
  return absl::NotFoundError("there is no user '" + question.user.substr(0, 100) + "'");
}

// The latest plan of each list of running jobs. Without it, the scheduler would be asked for its
// whole table each time that somebody returns to a tab. Thread-safe.
class RecentPlans {
 public:
  absl::StatusOr<JobPlan> Find(const Cluster::Shared& cluster, std::optional<uid_t> owner) {
    const Key key(cluster.get(), owner);
    const double oldest = Uptime() - cluster->config().scheduler.query_interval_seconds / 2;
    {
      const absl::MutexLock lock(&mutex_);
      std::erase_if(plans_, [oldest](const auto& each) { return each.second.first < oldest; });
      if (const auto found = plans_.find(key); found != plans_.end()) {
        JobPlan plan = found->second.second;
        AddToWallTimes(Uptime() - found->second.first, plan.question);
        return plan;
      }
    }
    ASSIGN_OR_RETURN(JobPlan plan, PlanOverview(cluster, owner));
    const absl::MutexLock lock(&mutex_);
    if (cluster->scheduler() != nullptr) plans_[key] = {Uptime(), plan};
    return plan;
  }

 private:
  // A plan holds its cluster, so no other can come to have the same address.
  using Key = std::pair<const Cluster*, std::optional<uid_t>>;

  absl::Mutex mutex_;
  std::map<Key, std::pair<double, JobPlan>> plans_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<PageSource> FollowRunningJobs(const Cluster::Shared& cluster,
                                             std::optional<uid_t> owner) {
  static auto* const kPlans = new RecentPlans();
  ASSIGN_OR_RETURN(JobPlan plan, kPlans->Find(cluster, owner));
  const auto feed = std::make_shared<Feed>(
      Feed::SourcesOf(*cluster), std::move(plan),
      [cluster, owner](bool /*with_others*/) { return kPlans->Find(cluster, owner); },
      Feed::Timing{.delay_seconds = 4});
  feed->SetRequest({});
  return [cluster, feed]() -> absl::StatusOr<PageUpdate> {
    ASSIGN_OR_RETURN(const LiveSnapshot snapshot, AwaitFrame(*feed));
    return PageUpdate{.json = OverviewPage(snapshot), .is_last = false};
  };
}

absl::StatusOr<PageSource> AskArchive(const Cluster::Shared& cluster, std::optional<uid_t> owner,
                                      const PageQuestion& question) {
  if (!cluster->archive().exists())
    return absl::UnimplementedError(
        "this cluster has no archive of finished jobs, so a finished job can be found only by its "
        "id");
  if (question.view == "report" || question.view == "csv") {
    ASSIGN_OR_RETURN(ShownUsage usage, UsageOfQuestion(question));
    RETURN_IF_ERROR(AskArchiveForUsage(*cluster, usage));
    return ReportAnswer(question, usage, {});
  }
  ASSIGN_OR_RETURN(const PeriodOptions period, PeriodOfQuestion(question));
  if (question.view == "finished") return ListArchive(cluster, owner, period);
  if (question.view != "savings") return absl::NotFoundError("there is no such page");
  ProgressLine unseen;
  ASSIGN_OR_RETURN(const ListedReport listed,
                   RunsInArchive(*cluster, owner, {.period = period}, unseen));
  return SavingsAnswer(*cluster, listed);
}

absl::StatusOr<PageSource> AskCluster(const Cluster::Shared& cluster, const Visitor& visitor,
                                      const PageQuestion& question) {
  if (question.view == "job") return FollowJob(cluster, question.job_id, nullptr);
  if (question.view == "stacks") return TakeStacks(*cluster, question.job_id);
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, OwnerInQuestion(visitor, question));
  if (question.view == "running") return FollowRunningJobs(cluster, owner);
  return AskArchive(cluster, owner, question);
}

// The cluster as each user sees it. Each is kept, with what it has learnt from the scheduler.
class ClustersOfUsers {
 public:
  absl::StatusOr<Cluster::Shared> Find(const Config& config, uid_t user) {
    constexpr size_t kMostKept = 256;
    const absl::MutexLock lock(&mutex_);
    if (clusters_.size() > kMostKept) clusters_.clear();
    Cluster::Shared& cluster = clusters_[user];
    if (cluster == nullptr) {
      ASSIGN_OR_RETURN(cluster, Cluster::Open(config, {}, user));
    }
    return cluster;
  }

 private:
  absl::Mutex mutex_;
  std::map<uid_t, Cluster::Shared> clusters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Portal OwnClusterPortal(const Cluster::Shared& cluster) {
  return {.description = {{"source", "cluster"}, {"title", OwnClusterName(cluster->config())}},
          .open = std::bind_front(AskCluster, cluster)};
}

Portal SiteClusterPortal(const Cluster::Shared& cluster) {
  Portal portal = OwnClusterPortal(cluster);
  portal.open = [cluster, clusters = std::make_shared<ClustersOfUsers>()](
                    const Visitor& visitor,
                    const PageQuestion& question) -> absl::StatusOr<PageSource> {
    if (visitor.sees_all) return AskCluster(cluster, visitor, question);
    ASSIGN_OR_RETURN(const Cluster::Shared own, clusters->Find(cluster->config(), visitor.uid));
    return AskCluster(own, visitor, question);
  };
  return portal;
}

}  // namespace jobtop
