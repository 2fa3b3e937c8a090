#include "gather/cluster.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/run_channel.h"
#include "common/status.h"
#include "common/units.h"
#include "common/users.h"
#include "model/report_check.h"
#include "rpc/dial.h"
#include "rpc/node_calls.h"
#include "schedulers/registry.h"

namespace jobtop {
namespace {

bool TakesSuffix(const std::string& host, const std::string& suffix) {
  const bool is_address =
      absl::StrContains(host, ':') || host.find_first_not_of("0123456789.") == std::string::npos;
  return !is_address && host != "localhost" && !absl::EndsWith(host, suffix);
}

std::optional<uid_t> OwnerOf(const v1::Facts& facts) {
  return facts.has_uid() ? std::optional(facts.uid()) : std::nullopt;
}

// In whole minutes, since some schedulers' times waver, and a changed selector costs a new stream.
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

std::vector<NodeAnswer> AnswersOf(const std::vector<NodeAddress>& nodes, NodeReports reports) {
  std::vector<NodeAnswer> answers;
  answers.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    answers.push_back(AnswerOf(nodes[i], std::move(reports[i])));
  }
  return answers;
}

}  // namespace

NodeAnswer AnswerOf(const NodeAddress& node, absl::StatusOr<v1::NodeReport> report) {
  if (report.ok()) report = CheckedReport(*std::move(report));
  std::string name = !node.socket.empty() && report.ok() ? report->node().name() : node.name;
  return {.name = std::move(name), .report = std::move(report)};
}

Cluster::Cluster(Config config, CallSeal seal)
    : config_(std::move(config)),
      seal_(std::move(seal)),
      known_schedulers_(AllSchedulers(config_.scheduler)) {}

absl::StatusOr<Cluster> Cluster::AtSocket(const std::string& socket, const Config& config) {
  RETURN_IF_ERROR(UnixAddress(socket).status());
  ASSIGN_OR_RETURN(CallSeal seal, CallSeal::Create(config.auth));
  Cluster cluster(config, std::move(seal));
  cluster.fixed_nodes_ = {{.name = ShortHostName(), .socket = socket}};
  cluster.archive_ = cluster.fixed_nodes_.front();
  cluster.has_chosen_nodes_ = true;
  return cluster;
}

absl::StatusOr<Cluster> Cluster::Open(const Config& config, const std::vector<std::string>& nodes) {
  ASSIGN_OR_RETURN(Cluster cluster, AtSocket(config.daemon.socket, config));
  cluster.archive_ = ArchiveAddress(config);
  cluster.has_chosen_nodes_ = !nodes.empty();
  if (!nodes.empty()) {
    cluster.fixed_nodes_.clear();
    for (const std::string& node : nodes)
      cluster.fixed_nodes_.push_back(cluster.AddressOf(node, node));
    return cluster;
  }
  cluster.scheduler_ = DetectScheduler(cluster.known_schedulers_, config.scheduler);
  return cluster;
}

NodeAddress Cluster::AddressOf(const std::string& name, const std::string& address) const {
  HostPort where = ParseHostPort(address).value_or(HostPort{.host = address});
  const std::string& suffix = config_.network.host_suffix;
  if (TakesSuffix(where.host, suffix)) where.host += suffix;
  return {.name = name, .host = where.host, .port = where.port.value_or(config_.network.port)};
}

std::optional<JobReference> Cluster::ParseJobId(const std::string& typed_id) const {
  if (scheduler_ != nullptr) return scheduler_->ParseJobId(typed_id);
  for (const std::unique_ptr<Scheduler>& scheduler : known_schedulers_) {
    if (std::optional<JobReference> job = scheduler->ParseJobId(typed_id)) return job;
  }
  if (typed_id != kRunJobId) return std::nullopt;
  return JobReference{.id = typed_id, .node_id = typed_id};
}

// 42.7 is a step on Slurm and a task on Grid Engine, and only the nodes know which they run.
JobReference Cluster::Disambiguate(const std::string& typed_id, JobReference job) const {
  if (!ParseUnsigned(job.step)) return job;
  const std::vector<NodeAnswer> answers =
      GetParts(PlanForFixedNodes({job.node_id}), nullptr, /*details=*/false);
  const bool has_tasks = std::ranges::any_of(answers, [](const NodeAnswer& answer) {
    return answer.report.ok() && !answer.report->parts().empty() &&
           answer.report->parts().rbegin()->part().scheduler() == "gridengine";
  });
  return has_tasks ? JobReference{.id = typed_id, .node_id = typed_id} : job;
}

absl::StatusOr<JobPlan> Cluster::Locate(const std::string& typed_id) const {
  std::optional<JobReference> job = ParseJobId(typed_id);
  if (!job) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", typed_id.substr(0, 100),
                     "' is neither a job id, such as 123, nor a command; see 'jobtop "
                     "--help'"));
  }
  JobPlan plan;
  if (scheduler_ != nullptr) {
    ASSIGN_OR_RETURN(std::vector<v1::Facts> facts, scheduler_->FindJob(*job));
    if (facts.empty()) facts = scheduler_->FindAccounted(*job).value_or(facts);
    if (facts.empty()) {
      return absl::NotFoundError(
          absl::StrCat(scheduler_->title(), " knows no job ", job->id,
                       "; check the id with 'jobtop jobs' or name the job's nodes with --nodes"));
    }
    plan = PlanFor(facts, OwnerOf(facts.front()));
    if (plan.question.started.empty() && std::ranges::none_of(facts, IsPending)) {
      return ExplainNotStarted(job->id, facts.front());
    }
  } else {
    job = Disambiguate(typed_id, *job);
    plan = PlanForFixedNodes({job->node_id});
  }
  plan.question.typed_id = job->id;
  plan.step = job->step;
  return plan;
}

absl::StatusOr<JobPlan> Cluster::LocateJobs(std::optional<uid_t> owner,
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
    const std::vector<NodeAnswer> answers = ListParts(owner);
    RETURN_IF_ERROR(CheckSomeNodeAnswered("the " + whose, answers));
    std::vector<std::string> ids;
    for (const ShownRun& shown : LatestAttempts(RunBuilder(answers)))
      ids.push_back(shown.run.facts().job_id());
    plan = PlanForFixedNodes(ids);
    for (v1::JobSelector& selector : plan.selector_of_node) {
      if (owner) selector.set_uid(*owner);
    }
  }
  plan.question.lists_all_users = !owner;
  plan.question.list_title =
      absl::StrCat(owner ? "J" + whose.substr(1) : "All jobs", host.empty() ? "" : " on ", host);
  return plan;
}

std::string Cluster::ThisNode() const {
  if (scheduler_ == nullptr || access(fixed_nodes_[0].socket.c_str(), F_OK) != 0) return "";
  const NodeAnswer local = ListParts(getuid())[0];
  return local.report.ok() && scheduler_->HasNode(local.name) ? local.name : "";
}

JobPlan Cluster::PlanForFixedNodes(const std::vector<std::string>& job_ids) const {
  if (job_ids.empty()) return {};
  v1::JobSelector selector;
  for (const std::string& id : job_ids) {
    if (selector.job_ids_size() < kMaxSelectedJobs) selector.add_job_ids(id);
  }
  return {.nodes = fixed_nodes_, .selector_of_node = std::vector(fixed_nodes_.size(), selector)};
}

JobPlan Cluster::PlanForOne(const v1::Facts& facts) const {
  JobPlan plan = scheduler_ != nullptr ? PlanFor({facts}, OwnerOf(facts))
                                       : PlanForFixedNodes({facts.job_id()});
  plan.question.typed_id = facts.display_id();
  return plan;
}

JobPlan Cluster::PlanFor(std::vector<v1::Facts> facts, std::optional<uid_t> owner) const {
  JobPlan plan{.question = {.scheduler_asked = true}};
  std::vector<std::string> hosts;
  std::map<std::string, size_t> index_of_host;
  for (v1::Facts& job : facts) {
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
      v1::JobSelector& selector = plan.selector_of_node[entry->second];
      if (selector.job_ids_size() < kMaxSelectedJobs) selector.add_job_ids(job.job_id());
      if (owner) selector.set_uid(*owner);
      if (owner) CoverPeriod(job, selector);
    }
    plan.question.started.push_back(std::move(job));
  }
  plan.nodes = AddressesOf(hosts);
  return plan;
}

std::vector<NodeAddress> Cluster::AddressesOf(const std::vector<std::string>& hosts) const {
  std::unique_lock lock(addresses_->mutex);
  std::map<std::string, std::string>& known = addresses_->address_of_host;
  std::vector<std::string> unknown;
  std::ranges::copy_if(hosts, std::back_inserter(unknown),
                       [&known](const std::string& host) { return !known.contains(host); });
  // A suffix is the site's own choice of network, so it comes before the scheduler's.
  if (!unknown.empty() && config_.network.host_suffix.empty()) {
    lock.unlock();
    std::map<std::string, std::string> found =
        scheduler_->FindAddresses(unknown).value_or(std::map<std::string, std::string>());
    lock.lock();
    known.merge(found);
  }
  std::vector<NodeAddress> nodes;
  nodes.reserve(hosts.size());
  for (const std::string& host : hosts)
    nodes.push_back(AddressOf(host, known.try_emplace(host, host).first->second));
  return nodes;
}

std::optional<OwnJob> Cluster::FindOwnJob() const {
  // A job can inherit another scheduler's variables, or be given them for old scripts' sake.
  if (std::optional<OwnJob> job = scheduler_ != nullptr ? scheduler_->FindOwnJob() : std::nullopt)
    return job;
  for (const std::unique_ptr<Scheduler>& scheduler : known_schedulers_) {
    if (std::optional<OwnJob> job = scheduler->FindOwnJob()) return job;
  }
  return std::nullopt;
}

absl::StatusOr<v1::GetRunResponse> Cluster::GetRun(const std::string& host,
                                                   const v1::GetRunRequest& request,
                                                   double timeout_seconds) const {
  FanOut fan_out(seal_, timeout_seconds, RelayAddress());
  NodeAddress node = fixed_nodes_.front();
  if (!host.empty())
    node = scheduler_ != nullptr ? AddressesOf({host}).front() : AddressOf(host, host);
  v1::GetRunResponse response;
  RETURN_IF_ERROR(CallOne(fan_out, node, kGetRunMethod, request, response));
  return response;
}

std::optional<NodeAddress> Cluster::RelayAddress() const {
  const absl::StatusOr<HostPort> where = ParseHostPort(config_.network.relay);
  if (config_.network.relay.empty() || !where.ok()) return std::nullopt;
  return NodeAddress{.name = where->host,
                     .host = where->host,
                     .port = where->port.value_or(config_.network.port),
                     .is_direct = true};
}

std::unique_ptr<FanOut> Cluster::NewFanOut() const {
  return std::make_unique<FanOut>(seal_, config_.network.timeout_seconds, RelayAddress());
}

std::vector<NodeAnswer> Cluster::GetParts(const JobPlan& plan, const v1::ProcessQuery* query,
                                          bool details) const {
  if (plan.nodes.empty()) return {};
  std::vector<v1::GetPartsRequest> requests(plan.nodes.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    *requests[i].mutable_jobs() = plan.selector_of_node[i];
    requests[i].set_details(details);
    if (query == nullptr) continue;
    *requests[i].mutable_processes() = *query;
    requests[i].mutable_processes()->set_step(plan.step);
  }
  return AnswersOf(plan.nodes, jobtop::GetParts(*NewFanOut(), plan.nodes, requests));
}

std::vector<NodeAnswer> Cluster::ListParts(std::optional<uid_t> owner) const {
  v1::ListPartsRequest request;
  request.set_all_users(!owner);
  if (owner) request.set_uid(*owner);
  return AnswersOf(fixed_nodes_, jobtop::ListParts(*NewFanOut(), fixed_nodes_, request));
}

}  // namespace jobtop
