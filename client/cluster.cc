#include "client/cluster.h"

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/run_channel.h"
#include "common/status.h"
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

absl::Status ExplainNotStarted(const std::string& typed_id, const v1::Facts& facts) {
  const bool pending = facts.state() == v1::JOB_STATE_PENDING;
  const std::string reason = facts.reason().empty() ? "" : " (" + facts.reason() + ")";
  if (facts.restarts() > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("job ", typed_id, " was requeued, and ",
                     pending ? "is pending" + reason : "did not start again",
                     "; to see an earlier attempt, name its nodes with --nodes"));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("job ", typed_id,
                   pending ? " is pending" + reason + "; try again once it has started"
                           : " ended before it started, so there is nothing to show"));
}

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
  return cluster;
}

absl::StatusOr<Cluster> Cluster::Open(const ClientOptions& options) {
  ASSIGN_OR_RETURN(const Config config, LoadConfig(options.config_path));
  ASSIGN_OR_RETURN(Cluster cluster,
                   AtSocket(options.socket.value_or(config.daemon.socket), config));
  if (options.socket) return cluster;
  if (!options.nodes.empty()) {
    cluster.fixed_nodes_.clear();
    for (const std::string& node : options.nodes) {
      cluster.fixed_nodes_.push_back(cluster.AddressOf(node, node));
    }
    return cluster;
  }
  for (const std::unique_ptr<Scheduler>& scheduler : cluster.known_schedulers_) {
    if (cluster.scheduler_ == nullptr && scheduler->IsInstalled())
      cluster.scheduler_ = scheduler.get();
  }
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

absl::StatusOr<JobPlan> Cluster::Locate(const std::string& typed_id) const {
  const std::optional<JobReference> job = ParseJobId(typed_id);
  if (!job) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", typed_id.substr(0, 100),
                     "' is neither a job id, such as 123 or 123_4, nor a command; see 'jobtop "
                     "--help'"));
  }
  JobPlan plan;
  if (scheduler_ != nullptr) {
    ASSIGN_OR_RETURN(const std::vector<v1::Facts> facts, scheduler_->FindJob(*job));
    plan = PlanFor(facts, facts.front().uid());
    if (plan.question.started.empty()) return ExplainNotStarted(job->id, facts.front());
  } else {
    v1::JobSelector selector;
    selector.add_job_ids(job->node_id);
    plan.nodes = fixed_nodes_;
    plan.selector_of_node.assign(fixed_nodes_.size(), selector);
  }
  plan.question.typed_id = job->id;
  plan.step = job->step;
  return plan;
}

JobPlan Cluster::PlanFor(std::vector<v1::Facts> facts, std::optional<uid_t> owner) const {
  JobPlan plan{.question = {.scheduler_asked = true}};
  std::vector<std::string> hosts;
  std::map<std::string, size_t> index_of_host;
  for (v1::Facts& job : facts) {
    if (!job.has_start_time()) {
      ++plan.question.waiting;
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
    }
    plan.question.started.push_back(std::move(job));
  }
  // A suffix is the site's own choice of network, so it comes before the scheduler's.
  std::map<std::string, std::string> addresses;
  if (!hosts.empty() && config_.network.host_suffix.empty()) {
    addresses = scheduler_->FindAddresses(hosts);
  }
  for (const std::string& host : hosts) {
    plan.nodes.push_back(AddressOf(host, addresses.contains(host) ? addresses[host] : host));
  }
  return plan;
}

std::unique_ptr<FanOut> Cluster::NewFanOut() const {
  return std::make_unique<FanOut>(seal_, config_.network.timeout_seconds);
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

std::vector<NodeAnswer> Cluster::ListParts(const v1::ListPartsRequest& request) const {
  return AnswersOf(fixed_nodes_, jobtop::ListParts(*NewFanOut(), fixed_nodes_, request));
}

absl::StatusOr<JobReport> Cluster::Report(const std::string& typed_id,
                                          const v1::ProcessQuery* query) const {
  ASSIGN_OR_RETURN(const JobPlan plan, Locate(typed_id));
  const std::vector<NodeAnswer> answers = GetParts(plan, query, /*details=*/query == nullptr);
  ASSIGN_OR_RETURN(JobReport report, BuildJobReport(plan.question, answers, query));
  if (!plan.step.empty() && query != nullptr && report.processes.empty()) {
    report.warnings.push_back(absl::StrCat("no process of step ", plan.step, " is running"));
  }
  if (!plan.step.empty() && query == nullptr) {
    report.warnings.push_back(
        absl::StrCat("these figures are for the whole job, not for its step ", plan.step));
  }
  return report;
}

}  // namespace jobtop
