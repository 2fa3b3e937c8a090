#include "client/web/job_sources.h"

#include <algorithm>

#include "client/cli/output.h"
#include "client/live/snapshot.h"
#include "client/live/subject.h"
#include "common/status.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "gather/job_locator.h"
#include "model/job_states.h"
#include "model/process_folds.h"
#include "views/pages/job_page.h"

namespace jobtop {
namespace {

// The daemons decide for themselves what a user may see. But a server that acts for a user asks
// the scheduler as itself, and so must keep what the scheduler says of others' jobs from that user.
bool MayShow(const Cluster& cluster, const v1::Facts& facts) {
  return !cluster.for_user() || OwnerOf(facts) == cluster.for_user();
}

bool MayShowAll(const Cluster& cluster, const JobQuestion& question) {
  const auto may_show = std::bind_front(MayShow, std::cref(cluster));
  return std::ranges::all_of(question.started, may_show) &&
         std::ranges::all_of(question.unstarted, may_show);
}

absl::Status NotYourJob(const std::string& id) {
  return absl::PermissionDeniedError("job " + id.substr(0, 100) +
                                     " is not yours, or it never started");
}

// A failure's message can name a job's owner, state and nodes.
absl::Status WithoutJobDetails(const Cluster& cluster, const std::string& id,
                               const absl::Status& failure) {
  if (!cluster.for_user() || absl::IsInvalidArgument(failure)) return failure;
  if (absl::IsNotFound(failure)) return absl::NotFoundError("there is no job " + id.substr(0, 100));
  if (absl::IsPermissionDenied(failure) || absl::IsFailedPrecondition(failure))
    return NotYourJob(id);
  PrintError(failure.message());
  return absl::UnavailableError(
      "the scheduler or the job's nodes do not answer; 'jobtop summary' on the cluster says more");
}

absl::StatusOr<ListedReport> GatherOwnJob(const Cluster& cluster, const std::string& id) {
  absl::StatusOr<ListedReport> listed = ListJob(cluster, id, nullptr);
  if (!listed.ok()) return WithoutJobDetails(cluster, id, listed.status());
  bool may_show = true;
  if (cluster.for_user())
    listed->runs.Reader().ForEach(
        [&](const AssessedRun& shown) { may_show &= MayShow(cluster, shown.run.facts()); });
  if (!may_show) return NotYourJob(id);
  return listed;
}

bool IsWorthWatching(const JobQuestion& question) {
  if (question.started.empty()) return true;
  return !IsList(question) && !HasEnded(question.started[0].state());
}

ProcessRequest RequestForPage() {
  ProcessRequest request{.with_details = true};
  request.query.set_census(true);
  request.query.set_fold_members(kListedMembers);
  request.query.set_limit(128);
  request.query.set_max_command_bytes(512);
  return request;
}

// Gives frames from the nodes for as long as they show one job that has not ended.
class JobFollower {
 public:
  JobFollower(Cluster::Shared cluster, std::string id, RunAmender amend)
      : cluster_(std::move(cluster)), id_(std::move(id)), amend_(std::move(amend)) {}

  absl::StatusOr<PageUpdate> Next() {
    if (feed_ == nullptr && may_be_one_job_) TryToWatch();
    if (feed_ == nullptr) return Gather();
    absl::StatusOr<LiveSnapshot> snapshot = AwaitFrame(*feed_);
    if (!snapshot.ok() || !ShowsOneLiveJob(*snapshot)) {
      feed_ = nullptr;
      return Gather();
    }
    AssessedRun& shown = snapshot->report.runs.front();
    if (amend_) amend_(shown.run);
    if (shown.run.facts().has_start_time()) AssessRun(*cluster_, shown);
    return PageUpdate{.json = LiveJobPage(*snapshot), .is_last = false};
  }

 private:
  void TryToWatch() {
    Feed::Locator locate = LocatorOf(cluster_, id_);
    absl::StatusOr<JobPlan> plan = locate(false);
    if (!plan.ok() || !MayShowAll(*cluster_, plan->question) || !IsWorthWatching(plan->question))
      return;
    feed_ = std::make_unique<Feed>(Feed::SourcesOf(*cluster_), *std::move(plan), std::move(locate),
                                   Feed::Timing());
    feed_->SetRequest(RequestForPage());
  }

  absl::StatusOr<PageUpdate> Gather() {
    const Cluster& cluster = *cluster_;
    ASSIGN_OR_RETURN(ListedReport listed, GatherOwnJob(cluster, id_));
    may_be_one_job_ = listed.runs.size() == 1 && listed.report.waiting == 0;
    bool has_ended = listed.report.waiting == 0;
    listed.runs.Reader().ForEach([&has_ended](const AssessedRun& shown) {
      has_ended &= HasEnded(shown.run.facts().state());
    });
    ASSIGN_OR_RETURN(std::string json, SummaryPageOf(cluster, std::move(listed)));
    return PageUpdate{.json = std::move(json),
                      .is_last = has_ended,
                      .pause_seconds = has_ended
                                           ? kKeptAnswerSeconds
                                           : cluster.config().scheduler.query_interval_seconds};
  }

  bool ShowsOneLiveJob(const LiveSnapshot& snapshot) const {
    const std::vector<AssessedRun>& runs = snapshot.report.runs;
    if (runs.empty() || IsOver(*feed_, snapshot) || !MayShow(*cluster_, runs[0].run.facts()))
      return false;
    return snapshot.list_title.empty() || !runs[0].run.facts().has_start_time();
  }

  const Cluster::Shared cluster_;
  const std::string id_;
  const RunAmender amend_;
  std::unique_ptr<Feed> feed_;
  bool may_be_one_job_ = true;
};

}  // namespace

absl::StatusOr<PageSource> FollowJob(const Cluster::Shared& cluster, const std::string& id,
                                     const RunAmender& amend) {
  if (!JobLocator(*cluster).ParseJobId(id).ok())
    return absl::InvalidArgumentError("'" + id.substr(0, 100) + "' is not a job id, such as 123");
  return
      [follower = std::make_shared<JobFollower>(cluster, id, amend)] { return follower->Next(); };
}

absl::StatusOr<PageSource> TakeStacks(const Cluster& cluster, const std::string& id) {
  if (cluster.for_user()) RETURN_IF_ERROR(GatherOwnJob(cluster, id).status());
  const absl::StatusOr<StackReport> report = ReportStacks(cluster, id);
  if (!report.ok()) return WithoutJobDetails(cluster, id, report.status());
  // A second press of the button should get new stacks.
  return [json = StacksPage(*report)] { return PageUpdate{.json = json, .pause_seconds = 1}; };
}

absl::StatusOr<std::string> SummaryPageOf(const Cluster& cluster, ListedReport listed) {
  JudgeTogether(cluster, PlainRuns(listed.runs.Reader()), Selection::kById, listed.report);
  std::string json = CollectText([&listed](const TextSink& out) {
    WriteSummaryPage(listed.report, listed.runs.Reader(), /*runs_in_detail=*/0, out);
  });
  RETURN_IF_ERROR(listed.runs.status());
  return json;
}

}  // namespace jobtop
