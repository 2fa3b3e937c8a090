#include "gather/job_locator.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/run_channel.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "gather/gather_runs.h"
#include "gather/tree/tree_shape.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

// Widens the selector's period to cover the job. The period is in whole minutes, because some
// schedulers' times waver, and a changed selector costs a new stream.
void CoverPeriod(const v1::Facts& facts, v1::JobSelector& selector) {
  const double start = 60 * (std::floor(facts.start_time() / 60) - 1);
  const double end = facts.has_end_time() ? 60 * (std::ceil(facts.end_time() / 60) + 1) : 0;
  const bool is_first = !selector.has_period();
  v1::Period& period = *selector.mutable_period();
  period.set_start_time(is_first ? start : std::min(start, period.start_time()));
  const bool stays_open = end == 0 || (!is_first && period.end_time() == 0);
  period.set_end_time(stays_open ? 0 : std::max(end, period.end_time()));
}

bool IsPending(const v1::Facts& facts) { return facts.state() == v1::JOB_STATE_PENDING; }

}  // namespace

std::optional<uid_t> OwnerOf(const v1::Facts& facts) {
  return facts.has_uid() ? std::optional(facts.uid()) : std::nullopt;
}

JobPlan PlanForNodes(std::vector<NodeAddress> nodes, const std::vector<std::string>& job_ids) {
  if (job_ids.empty()) return {};
  v1::JobSelector selector;
  for (const std::string& id : job_ids) {
    if (selector.job_ids_size() < kMaxSelectedJobs) selector.add_job_ids(id);
  }
  JobPlan plan{.nodes = std::move(nodes)};
  plan.selector_of_node.assign(plan.nodes.size(), selector);
  return plan;
}

std::vector<JobPlan> SplitByAttempt(JobPlan plan) {
  absl::flat_hash_map<absl::string_view, size_t> unplaced;
  for (size_t i = 0; i < plan.nodes.size(); ++i) unplaced.emplace(plan.nodes[i].name, i);
  std::vector<size_t> plan_of_node(plan.nodes.size());
  size_t count = 1;
  for (const v1::Facts& attempt : plan.question.started) {
    std::vector<size_t> own;
    for (const std::string& host : attempt.hosts()) {
      const auto node = unplaced.extract(host);
      if (!node) continue;
      const auto& ids = plan.selector_of_node[node.mapped()].job_ids();
      if (std::ranges::count(ids, attempt.job_id()) == ids.size()) own.push_back(node.mapped());
    }
    if (own.size() <= kTreeWidth) continue;
    for (const size_t node : own) plan_of_node[node] = count;
    ++count;
  }
  std::vector<JobPlan> plans(count, {.step = plan.step});
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    plans[plan_of_node[i]].nodes.push_back(std::move(plan.nodes[i]));
    plans[plan_of_node[i]].selector_of_node.push_back(std::move(plan.selector_of_node[i]));
  }
  std::erase_if(plans, [](const JobPlan& each) { return each.nodes.empty(); });
  return plans;
}

absl::Status UnknownJob(const Scheduler& scheduler, const std::string& id) {
  return absl::NotFoundError(
      absl::StrCat(scheduler.title(), " knows no job ", id,
                   ", or you may not see it; check the id with 'jobtop jobs'. If the job ended "
                   "long ago, name its nodes with --nodes"));
}

absl::StatusOr<JobReference> JobLocator::ParseJobId(const std::string& typed_id) const {
  if (scheduler_ != nullptr) {
    if (std::optional<JobReference> job = scheduler_->ParseJobId(typed_id)) return *std::move(job);
  } else {
    for (const std::unique_ptr<Scheduler>& scheduler : cluster_.known_schedulers()) {
      if (std::optional<JobReference> job = scheduler->ParseJobId(typed_id))
        return Disambiguate(typed_id, *std::move(job));
    }
    if (typed_id == kRunJobId) return JobReference{.id = typed_id, .node_id = typed_id};
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", typed_id.substr(0, 100),
                   "' is neither a job id, such as 123, nor a command; see 'jobtop --help'"));
}

// 42.7 is a step on Slurm and a task on Grid Engine, and only the nodes know which they run.
JobReference JobLocator::Disambiguate(const std::string& typed_id, JobReference job) const {
  if (!ParseUnsigned(job.step)) return job;
  const std::vector<NodeAnswer> answers =
      cluster_.nodes().GetParts(PlanForNodes(cluster_.fixed_nodes(), {job.node_id}));
  for (const NodeAnswer& answer : answers) {
    if (!answer.report.ok() || answer.report->parts().empty()) continue;
    for (const std::unique_ptr<Scheduler>& scheduler : cluster_.known_schedulers()) {
      if (scheduler->name() != answer.report->parts().rbegin()->part().scheduler()) continue;
      const std::optional<JobReference> task = scheduler->ParseJobId(typed_id);
      if (task && task->node_id == typed_id) return *task;
    }
  }
  return job;
}

absl::StatusOr<JobPlan> JobLocator::Locate(const std::string& typed_id) const {
  ASSIGN_OR_RETURN(const JobReference job, ParseJobId(typed_id));
  JobPlan plan;
  if (scheduler_ != nullptr) {
    ASSIGN_OR_RETURN(const std::vector<v1::Facts> facts, scheduler_->FindJob(job));
    if (facts.empty()) return UnknownJob(*scheduler_, job.id);
    plan = PlanFor(facts, OwnerOf(facts.front()));
    if (plan.question.started.empty() && std::ranges::none_of(facts, IsPending))
      return ExplainNotStarted(job.id, facts.front());
  } else {
    plan = PlanForNodes(cluster_.fixed_nodes(), {job.node_id});
  }
  plan.question.typed_id = job.id;
  plan.step = job.step;
  return plan;
}

absl::StatusOr<JobPlan> JobLocator::LocateJobs(std::optional<uid_t> owner,
                                               const std::string& host) const {
  const std::string whose = owner ? "jobs of " + UserName(*owner) : "jobs";
  JobPlan plan;
  if (scheduler_ != nullptr) {
    ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, scheduler_->ListJobs(owner));
    std::erase_if(jobs, [&host](const v1::Facts& job) {
      return !host.empty() && std::ranges::count(job.hosts(), host) == 0;
    });
    plan = PlanFor(std::move(jobs), owner);
  } else {
    const std::vector<NodeAnswer> answers =
        cluster_.nodes().ListParts(cluster_.fixed_nodes(), owner);
    RETURN_IF_ERROR(CheckSomeNodeAnswered("the " + whose, answers));
    std::vector<std::string> ids;
    for (const AssessedRun& shown : LatestAttempts(RunBuilder(answers)))
      ids.push_back(shown.run.facts().job_id());
    plan = PlanForNodes(cluster_.fixed_nodes(), ids);
    for (v1::JobSelector& selector : plan.selector_of_node) {
      if (owner) selector.set_uid(*owner);
    }
  }
  plan.question.lists_all_users = !owner;
  plan.question.list_title =
      absl::StrCat(owner ? "J" + whose.substr(1) : "All jobs", host.empty() ? "" : " on ", host);
  return plan;
}

std::string JobLocator::ThisNode() const {
  const std::optional<NodeAddress> daemon = cluster_.nodes().LocalDaemon();
  if (scheduler_ == nullptr || !daemon) return "";
  const NodeAnswer local = cluster_.nodes().ListParts({*daemon}, getuid())[0];
  return local.report.ok() && scheduler_->HasNode(local.name) ? local.name : "";
}

JobPlan JobLocator::PlanForOne(const v1::Facts& facts) const {
  JobPlan plan = scheduler_ != nullptr ? PlanFor({facts}, OwnerOf(facts))
                                       : PlanForNodes(cluster_.fixed_nodes(), {facts.job_id()});
  plan.question.typed_id = facts.display_id();
  return plan;
}

JobPlan JobLocator::PlanFor(std::vector<v1::Facts> jobs, std::optional<uid_t> owner) const {
  JobPlan plan{.question = {.scheduler_asked = true}};
  std::vector<std::string> hosts;
  std::map<std::string, size_t> index_of_host;
  AddressCache::Wanted wanted;
  for (v1::Facts& job : jobs) {
    if (!job.has_start_time()) {
      plan.question.unstarted.push_back(std::move(job));
      continue;
    }
    for (const std::string& host : job.hosts()) {
      const auto [entry, is_new] = index_of_host.emplace(host, hosts.size());
      if (is_new) {
        hosts.push_back(host);
        plan.selector_of_node.emplace_back();
      }
      wanted[host] = std::max(wanted[host], job.start_time());
      v1::JobSelector& selector = plan.selector_of_node[entry->second];
      if (selector.job_ids_size() < kMaxSelectedJobs) selector.add_job_ids(job.job_id());
      if (owner) selector.set_uid(*owner);
      if (owner) CoverPeriod(job, selector);
    }
    plan.question.started.push_back(std::move(job));
  }
  plan.nodes = AddressesOf(hosts, std::move(wanted));
  return plan;
}

std::vector<NodeAddress> JobLocator::AddressesOf(const std::vector<std::string>& hosts,
                                                 AddressCache::Wanted wanted) const {
  const std::optional<NodeAddress> local = cluster_.nodes().LocalDaemon();
  for (const std::string& host : hosts) wanted.emplace(host, 0);
  // This host is reached through its socket, unless the other nodes of a tree are to call it.
  if (local && hosts.size() <= kTreeWidth) wanted.erase(local->name);
  // A suffix is the site's own choice of network, so it comes before the scheduler's.
  if (scheduler_ != nullptr && cluster_.config().network.host_suffix.empty())
    cluster_.addresses().Renew(*scheduler_, wanted);
  std::vector<NodeAddress> nodes;
  nodes.reserve(hosts.size());
  for (const std::string& host : hosts) {
    nodes.push_back(cluster_.nodes().AddressOf(host, cluster_.addresses().AddressOf(host)));
    if (local && local->name == host) nodes.back().socket = local->socket;
  }
  return nodes;
}

void JobLocator::NoteSharedHosts(JobQuestion& question) const {
  if (scheduler_ == nullptr || question.started.empty() || !question.started.front().has_uid())
    return;
  // Without this answer, untracked work is shown as this job's rather than as ambiguous.
  const std::vector<v1::Facts> others =
      scheduler_->ListJobs(question.started.front().uid()).value_or(std::vector<v1::Facts>());
  for (v1::Facts& facts : question.started) MarkSharedHosts(others, facts);
}

std::optional<OwnJob> JobLocator::FindOwnJob() const {
  // A job can inherit another scheduler's variables, or be given them for old scripts' sake.
  if (std::optional<OwnJob> job = scheduler_ != nullptr ? scheduler_->FindOwnJob() : std::nullopt)
    return job;
  for (const std::unique_ptr<Scheduler>& scheduler : cluster_.known_schedulers()) {
    if (std::optional<OwnJob> job = scheduler->FindOwnJob()) return job;
  }
  return std::nullopt;
}

}  // namespace jobtop
