#include "gather/command_sources.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

bool IsOtherCluster(const Config& config) {
  const std::string& chosen = config.scheduler.cluster;
  return !chosen.empty() && !absl::EqualsIgnoreCase(chosen, OwnClusterName(config));
}

// Two clusters can have nodes of one name, and jobs of one id. So a node that is asked about
// another cluster's job can turn out to be one of this cluster's, and then has nothing to say.
void RefuseOtherClusters(const std::string& cluster, NodeAnswer& answer) {
  if (!answer.report.ok()) return;
  const auto is_other = [&cluster](const std::string& name) {
    return !name.empty() && !absl::EqualsIgnoreCase(name, cluster);
  };
  const auto name_of = [](const v1::PartView& view) { return view.part().claims().cluster(); };
  if (std::ranges::any_of(answer.report->parts(), is_other, name_of) ||
      std::ranges::any_of(answer.report->facts(), is_other, &v1::Facts::cluster))
    answer.report =
        absl::FailedPreconditionError("the node of that name is not one of cluster " + cluster);
}

// A node on which the job ran nothing reports the owner's untracked work only if it is told the
// owner and the times, which the other nodes' answers give. Adds those to the plan, or returns
// false if there is no such node.
bool AddOwnerAndPeriod(const std::vector<NodeAnswer>& answers, JobPlan& plan) {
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

// Adds the ids of the answer's jobs until there are two, which shows that there are several.
void AddTwoJobIds(const NodeAnswer& answer, std::set<std::string>& job_ids) {
  if (!answer.report.ok()) return;
  for (const v1::PartView& view : answer.report->parts()) {
    if (job_ids.size() < 2) job_ids.insert(view.part().job_id());
  }
}

}  // namespace

CommandSources::CommandSources(const Cluster& cluster, const JobReference& job,
                               const v1::ProcessQuery* query)
    : cluster_(cluster),
      locator_(cluster),
      job_(job),
      query_(query),
      is_other_cluster_(IsOtherCluster(cluster.config())) {}

JobSources::FactsList CommandSources::AskController() {
  // The answer is kept for a second gathering, unless it is that of a large array.
  constexpr size_t kMostKeptJobs = 1000;
  if (scheduler() == nullptr) return absl::UnimplementedError("");
  if (current_) return *current_;
  FactsList answer = scheduler()->FindJob(job_);
  if (!answer.ok() || answer->size() <= kMostKeptJobs) current_ = answer;
  return answer;
}

absl::Status CommandSources::AskAccounting(const std::function<void(v1::Facts)>& sink) {
  return scheduler() == nullptr ? absl::UnimplementedError("")
                                : scheduler()->ReadAccounted(job_, sink);
}

absl::Status CommandSources::ReadArchive(const std::vector<std::string>& job_ids,
                                         const AnswerSink& sink) {
  // A daemon at a chosen socket that does not answer as a node may be the archive.
  const bool may_ask =
      cluster_.has_chosen_nodes() ? socket_is_no_node_ : cluster_.archive().exists();
  if (!may_ask || !unknown_cluster_.ok()) return absl::UnimplementedError("");
  absl::Status status = cluster_.archive().GetRecords(job_ids, sink);
  if (!absl::IsNotFound(status)) return status;
  unknown_cluster_ = AsFailedReport(status);
  return absl::UnimplementedError("");
}

void CommandSources::AskNodes(const std::vector<v1::Facts>& attempts, const AnswerSink& sink) {
  if (cluster_.has_chosen_nodes() || cluster_.is_only_in_archive() || !may_ask_nodes()) return;
  const JobLocator locator(cluster_, controller_is_down() ? nullptr : scheduler());
  for (JobPlan& plan : SplitByAttempt(locator.PlanFor(attempts, OwnerOf(attempts.back()))))
    ReadParts(std::move(plan), sink);
  has_given_parts_ = true;
}

void CommandSources::SearchNodes(std::optional<uid_t> owner, const AnswerSink& sink) {
  if (!may_ask_nodes()) return;
  JobPlan plan = PlanForNodes(NodesToSearch(), {job_.node_id});
  for (v1::JobSelector& selector : plan.selector_of_node) {
    if (owner) selector.set_uid(*owner);
  }
  std::vector<NodeAnswer> failed;
  std::set<std::string> answered;
  const AnswerSink pass_on = [&](std::vector<NodeAnswer> answers) {
    std::erase_if(answers, [&](const NodeAnswer& answer) {
      if (answer.report.ok()) {
        answered.insert(answer.name);
        return false;
      }
      failed.push_back(answer);
      // Nothing says that a node that is down was one of the job's, unless the user has named it.
      return scheduler() != nullptr && !answered.contains(answer.name) &&
             !absl::IsPermissionDenied(answer.report.status());
    });
    sink(std::move(answers));
  };
  // The answers are held back while they are about one job, for which nodes may be asked again.
  std::vector<NodeAnswer> held;
  std::set<std::string> job_ids;
  ReadParts(plan, [&](std::vector<NodeAnswer> answers) {
    for (NodeAnswer& answer : answers) {
      AddTwoJobIds(answer, job_ids);
      held.push_back(std::move(answer));
    }
    if (job_ids.size() > 1) pass_on(std::exchange(held, {}));
  });
  if (query_ == nullptr && AddOwnerAndPeriod(held, plan)) {
    ReadParts(plan, pass_on);
  } else {
    pass_on(std::move(held));
  }
  has_given_parts_ = true;
  socket_is_no_node_ = plan.nodes.size() == 1 && !plan.nodes[0].socket.empty() &&
                       answered.empty() && absl::IsUnavailable(failed.front().report.status());
  if (scheduler() != nullptr) unsearched_ = DescribeFailedNodes(failed);
}

void CommandSources::AskNodesForKeptStacks(const std::vector<v1::Facts>& attempts,
                                           const AnswerSink& sink) {
  if (query_ != nullptr) return;
  const PartsWanted wanted{.kept_stacks = true, .may_pool = !is_other_cluster_};
  if (scheduler() == nullptr || cluster_.has_chosen_nodes()) {
    std::vector<std::string> job_ids;
    job_ids.reserve(attempts.size());
    for (const v1::Facts& facts : attempts) job_ids.push_back(facts.job_id());
    return cluster_.nodes().ReadParts(PlanForNodes(cluster_.fixed_nodes(), job_ids), wanted, sink);
  }
  const JobLocator locator(cluster_, controller_is_down() ? nullptr : scheduler());
  for (const JobPlan& plan : SplitByAttempt(locator.PlanFor(attempts, OwnerOf(attempts.back()))))
    cluster_.nodes().ReadParts(plan, wanted, sink);
}

void CommandSources::AskArchiveForKeptStacks(const std::vector<std::string>& job_ids,
                                             const AnswerSink& sink) {
  if (query_ == nullptr)
    cluster_.archive().GetRecords(job_ids, sink, /*with_kept_stacks=*/true).IgnoreError();
}

absl::Status CommandSources::AddDetails(v1::Facts& facts) {
  if (query_ != nullptr || scheduler() == nullptr || scheduler()->name() != facts.scheduler())
    return absl::OkStatus();
  return scheduler()->AddDetails(facts);
}

std::vector<v1::Facts> CommandSources::ListJobsOf(uid_t owner) {
  if (query_ != nullptr || scheduler() == nullptr || controller_is_down()) return {};
  return scheduler()->ListJobs(owner).value_or(std::vector<v1::Facts>());
}

void CommandSources::ReadParts(JobPlan plan, const AnswerSink& sink) const {
  plan.step = job_.step;
  // Of two copies of a part, the first prevails, so only the first answers may be pooled.
  const PartsWanted wanted{.query = query_,
                           .stacks = asks_for_stacks_,
                           .details = query_ == nullptr,
                           .may_pool = !has_given_parts_ && !is_other_cluster_};
  cluster_.nodes().ReadParts(plan, wanted, [&](std::vector<NodeAnswer> answers) {
    for (NodeAnswer& answer : answers) {
      if (is_other_cluster_) RefuseOtherClusters(cluster_.config().scheduler.cluster, answer);
    }
    sink(std::move(answers));
  });
}

std::vector<NodeAddress> CommandSources::NodesToSearch() const {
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

}  // namespace jobtop
