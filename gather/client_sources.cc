#include "gather/client_sources.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "gather/gather_runs.h"
#include "gather/job_locator.h"

namespace jobtop {
namespace {

class ClientSources final : public JobSources {
 public:
  ClientSources(const Cluster& cluster, const JobReference& job, const v1::ProcessQuery* query)
      : cluster_(cluster), locator_(cluster), job_(job), query_(query) {}

  const Scheduler* scheduler() const override { return cluster_.scheduler(); }

  // The nodes that did not answer a search, and why.
  const std::vector<std::string>& unsearched() const { return unsearched_; }

  FactsList AskController() override {
    if (scheduler() == nullptr) return absl::UnimplementedError("");
    if (!current_) current_ = scheduler()->FindJob(job_);
    return *current_;
  }

  FactsList AskAccounting() override {
    return scheduler() == nullptr ? absl::UnimplementedError("") : scheduler()->FindAccounted(job_);
  }

  absl::StatusOr<std::vector<NodeAnswer>> AskArchive(
      const std::vector<std::string>& job_ids) override {
    // A daemon at a chosen socket that does not answer as a node may be the archive.
    const bool may_ask =
        cluster_.has_chosen_nodes() ? socket_is_no_node_ : cluster_.archive().exists();
    if (!may_ask) return absl::UnimplementedError("");
    absl::StatusOr<std::vector<NodeAnswer>> answers = cluster_.archive().GetRecords(job_ids);
    // This host's archive need not hold the cluster that the user asks about.
    if (absl::IsNotFound(answers.status())) return std::vector<NodeAnswer>();
    return answers;
  }

  std::vector<NodeAnswer> AskNodes(const std::vector<v1::Facts>& attempts) override {
    if (cluster_.has_chosen_nodes()) return {};
    const JobLocator locator(cluster_, controller_is_down() ? nullptr : scheduler());
    return GetParts(locator.PlanFor(attempts, OwnerOf(attempts.back())));
  }

  std::vector<NodeAnswer> SearchNodes(std::optional<uid_t> owner) override {
    JobPlan plan = PlanForNodes(NodesToSearch(), {job_.node_id});
    for (v1::JobSelector& selector : plan.selector_of_node) {
      if (owner) selector.set_uid(*owner);
    }
    std::vector<NodeAnswer> answers = GetParts(plan);
    if (query_ == nullptr && AddOwnerAndPeriod(answers, plan)) answers = GetParts(plan);
    const auto is_down = [](const NodeAnswer& answer) {
      return !answer.report.ok() && !absl::IsPermissionDenied(answer.report.status());
    };
    socket_is_no_node_ = plan.nodes.size() == 1 && !plan.nodes[0].socket.empty() &&
                         absl::IsUnavailable(answers[0].report.status());
    // Nothing says that a node that is down was one of the job's, unless the user has named it.
    if (scheduler() == nullptr) return answers;
    unsearched_ = DescribeFailedNodes(answers);
    std::erase_if(answers, is_down);
    return answers;
  }

  absl::Status AddDetails(v1::Facts& facts) override {
    if (query_ != nullptr || scheduler() == nullptr || scheduler()->name() != facts.scheduler())
      return absl::OkStatus();
    return scheduler()->AddDetails(facts);
  }

  std::vector<v1::Facts> ListJobsOf(uid_t owner) override {
    if (query_ != nullptr || scheduler() == nullptr || controller_is_down()) return {};
    return scheduler()->ListJobs(owner).value_or(std::vector<v1::Facts>());
  }

 private:
  bool controller_is_down() const { return current_ && !current_->ok(); }

  std::vector<NodeAnswer> GetParts(JobPlan plan) const {
    plan.step = job_.step;
    return cluster_.nodes().GetParts(plan, query_, /*details=*/query_ == nullptr);
  }

  std::vector<NodeAddress> NodesToSearch() const {
    constexpr size_t kMaxSearchedHosts = 1024;
    if (scheduler() == nullptr) return cluster_.fixed_nodes();
    std::vector<std::string> hosts;
    if (!controller_is_down()) {
      for (SchedulerHost& host : scheduler()->ListHosts().value_or(std::vector<SchedulerHost>())) {
        if (host.is_up) hosts.push_back(std::move(host.name));
      }
    }
    if (!hosts.empty() && hosts.size() <= kMaxSearchedHosts) return locator_.AddressesOf(hosts);
    const std::optional<NodeAddress> local = cluster_.nodes().LocalDaemon();
    if (!local || !cluster_.config().scheduler.cluster.empty()) return {};
    return {*local};
  }

  // A node on which the job ran nothing reports the owner's untracked work only if it is told the
  // owner and the times, which the other nodes' answers give. Adds those to the plan, or returns
  // false if there is no such node.
  static bool AddOwnerAndPeriod(const std::vector<NodeAnswer>& answers, JobPlan& plan) {
    const auto is_empty = [](const NodeAnswer& answer) {
      return answer.report.ok() && answer.report->parts().empty();
    };
    if (std::ranges::none_of(answers, is_empty)) return false;
    const std::vector<AssessedRun> runs = LatestAttempts(RunBuilder(answers));
    if (runs.size() != 1 || !runs[0].run.facts().has_uid()) return false;
    const v1::Facts& facts = runs[0].run.facts();
    for (v1::JobSelector& selector : plan.selector_of_node) {
      selector.set_uid(facts.uid());
      selector.mutable_period()->set_start_time(facts.start_time());
      selector.mutable_period()->set_end_time(facts.end_time());
    }
    return true;
  }

  const Cluster& cluster_;
  const JobLocator locator_;
  const JobReference& job_;
  const v1::ProcessQuery* query_;
  std::optional<FactsList> current_;
  std::vector<std::string> unsearched_;
  bool socket_is_no_node_ = false;
};

// Explains why no source has any run of the job.
absl::Status ExplainUnknown(const Cluster& cluster, const std::string& id,
                            const GatheredRuns& gathered, std::vector<std::string> unsearched) {
  const std::string subject = "job " + id;
  if (HasFailed(gathered.controller)) return gathered.controller;
  RETURN_IF_ERROR(CheckNotRefused(subject, gathered.answers));
  if (absl::IsPermissionDenied(gathered.archive)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "you may not see ", subject, ": a job is shown only to its owner, root and support staff"));
  }
  if (cluster.scheduler() == nullptr) {
    if (cluster.has_chosen_nodes() && gathered.archive.ok())
      return absl::NotFoundError("the archive of finished jobs has no " + subject);
    absl::Status status = CheckHasFigures({.typed_id = id}, gathered.answers, {});
    if (cluster.has_chosen_nodes() || !HasFailed(gathered.archive)) return status;
    return absl::UnavailableError(absl::StrCat(status.message(), "; there is also no answer from ",
                                               gathered.archive.message()));
  }
  // Accounting has every job, so if it has answered, a silent node cannot be hiding this one.
  const bool is_certain = gathered.accounting.ok() && !cluster.scheduler()->forgets_ended_jobs();
  std::vector<std::string> failures =
      is_certain ? std::vector<std::string>() : std::move(unsearched);
  for (const absl::Status& source : {gathered.accounting, gathered.archive}) {
    if (HasFailed(source) && !is_certain) failures.push_back(CauseOf(source));
  }
  if (failures.empty()) return UnknownJob(*cluster.scheduler(), id);
  return absl::UnavailableError(absl::StrCat(
      cluster.scheduler()->title(), " does not list ", subject,
      " now, and not all records of finished jobs could be searched: ",
      absl::StrJoin(failures, "; "), "; try again later, or name the job's nodes with --nodes"));
}

absl::StatusOr<JobReport> ReportOf(const Cluster& cluster, const JobReference& job,
                                   GatheredRuns gathered, const ClientSources& sources,
                                   const v1::ProcessQuery* query) {
  const bool waits_to_run_again =
      gathered.unstarted.size() == 1 && std::ranges::all_of(gathered.runs, [&](const v1::Run& run) {
        return run.facts().job_id() == gathered.unstarted[0].job_id();
      });
  if (!gathered.unstarted.empty() &&
      (gathered.runs.empty() || (waits_to_run_again && query != nullptr)))
    return ExplainNotStarted(job.id, gathered.unstarted.front());
  if (gathered.runs.empty()) return ExplainUnknown(cluster, job.id, gathered, sources.unsearched());
  JobReport report{.typed_id = job.id,
                   .runs = LatestAttempts(std::move(gathered.runs)),
                   .waiting = waits_to_run_again ? 0 : CountWaiting(gathered.unstarted),
                   .missing_tasks = std::move(gathered.missing_tasks)};
  SortByDisplayId(report.runs);
  JobQuestion question{.typed_id = job.id, .scheduler_asked = true};
  for (const AssessedRun& shown : report.runs) question.started.push_back(shown.run.facts());
  RETURN_IF_ERROR(CheckHasFigures(question, gathered.answers, report));
  report.warnings = DescribeMissingNodes(report.runs);
  if (!report.warnings.empty() && HasFailed(gathered.archive))
    report.warnings.push_back("no figures from " + CauseOf(gathered.archive));
  const auto may_lack_nodes = [](const v1::Facts& facts) { return facts.hosts_incomplete(); };
  if (!report.missing_tasks.empty() || std::ranges::any_of(question.started, may_lack_nodes))
    std::ranges::copy(sources.unsearched(), std::back_inserter(report.warnings));
  if (waits_to_run_again) {
    report.warnings.push_back(absl::StrCat(
        "job ", job.id,
        " was requeued, and has not started again; these figures are from its last attempt"));
  }
  if (query != nullptr) {
    AddProcesses(RunBuilder(gathered.answers), *query, report);
    if (HasFailed(gathered.controller))
      report.warnings.push_back("some of the job's nodes may be missing here: " +
                                CauseOf(gathered.controller));
  }
  if (!job.step.empty() && query != nullptr && report.processes.empty())
    report.warnings.push_back(absl::StrCat("no process of step ", job.step, " is running"));
  if (!job.step.empty() && query == nullptr) {
    report.warnings.push_back(
        absl::StrCat("these figures are for the whole job, not for its step ", job.step));
  }
  return report;
}

}  // namespace

absl::StatusOr<JobReport> ReportJob(const Cluster& cluster, const std::string& typed_id,
                                    const v1::ProcessQuery* query) {
  ASSIGN_OR_RETURN(const JobReference job, JobLocator(cluster).ParseJobId(typed_id));
  ClientSources sources(cluster, job, query);
  GatheredRuns gathered = GatherRuns({.job = job}, sources);
  const auto is_anothers = [](const v1::Facts& facts) { return facts.uid() != getuid(); };
  const bool is_another_users = std::ranges::any_of(gathered.unstarted, is_anothers) ||
                                std::ranges::any_of(gathered.runs, is_anothers, &v1::Run::facts);
  absl::StatusOr<JobReport> report = ReportOf(cluster, job, std::move(gathered), sources, query);
  if (report.ok() || !is_another_users || query != nullptr) return report;
  // The id has passed to another user's job, and the caller may mean an earlier one of their own.
  absl::StatusOr<JobReport> own =
      ReportOf(cluster, job, GatherRuns({.job = job, .owner = getuid()}, sources), sources, query);
  return own.ok() && HasEnded(*own) ? own : report;
}

}  // namespace jobtop
