// The members of Cluster that turn nodes' answers into reports.
#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "gather/cluster.h"
#include "model/advice/assess.h"
#include "model/equipment.h"
#include "model/lustre.h"
#include "model/untracked.h"
#include "rpc/node_calls.h"

namespace jobtop {

void Cluster::AddDirectives(const v1::Facts& facts, const v1::Change& all,
                            v1::Advice& advice) const {
  for (const std::unique_ptr<Scheduler>& scheduler : known_schedulers_) {
    if (scheduler->name() != facts.scheduler()) continue;
    for (std::string& line : scheduler->Directives(facts, advice.change(), all))
      advice.add_directives(std::move(line));
  }
}

void Cluster::Assess(JobReport& report, bool recommend) const {
  std::vector<const v1::Run*> alike;
  for (ShownRun& shown : report.runs) {
    const v1::Equipment& equipment = shown.run.equipment();
    if (const auto joules = EnergyOf(equipment, equipment.totals());
        joules && config_.energy.co2_grams_per_kwh > 0)
      shown.run.mutable_equipment()->set_co2_grams(*joules / kJoulesOfKwh *
                                                   config_.energy.co2_grams_per_kwh);
    shown.assessment = jobtop::Assess(shown.run, config_);
    v1::Change all;
    for (const v1::Advice& advice : shown.assessment.advice()) all.MergeFrom(advice.change());
    for (v1::Advice& advice : *shown.assessment.mutable_advice())
      AddDirectives(shown.run.facts(), all, advice);
    // The components of a heterogeneous job are meant to differ.
    if (!absl::StrContains(shown.run.facts().display_id(), '+')) alike.push_back(&shown.run);
  }
  if (alike.size() < (recommend ? 1 : 2)) return;
  Recommendation recommendation = Recommend(alike, report.waiting > 0, config_);
  AddDirectives(*recommendation.form, recommendation.advice.change(), recommendation.advice);
  report.recommendation = std::move(recommendation.advice);
  report.recommended = recommendation.ask;
}

absl::Status Cluster::AddLustreUse(const std::vector<v1::Facts*>& jobs) const {
  // An epilogue waits for this, and for the job's nodes.
  constexpr double kTimeoutSeconds = 0.8;
  if (jobs.empty() || config_.lustre.servers.empty()) return absl::OkStatus();
  std::vector<NodeAddress> servers;
  for (const std::string& address : config_.lustre.servers) {
    const HostPort where = ParseHostPort(address).value_or(HostPort());
    servers.push_back({.name = where.host,
                       .host = where.host,
                       .port = where.port.value_or(config_.network.port),
                       .is_direct = true});
  }
  v1::GetLustreRequest request;
  for (const v1::Facts* facts : jobs) request.add_job_ids(facts->job_id());
  RETURN_IF_ERROR(CheckSpareDescriptors());
  FanOut fan_out(seal_, kTimeoutSeconds);
  ASSIGN_OR_RETURN(const std::vector<v1::GetLustreResponse> answers,
                   GetLustre(fan_out, servers, request));
  for (int i = 0; i < request.job_ids_size(); ++i) {
    jobs[i]->clear_lustre();
    for (const v1::GetLustreResponse& answer : answers) {
      if (i < answer.uses_size()) AddLustre(answer.uses(i), *jobs[i]->mutable_lustre());
    }
  }
  return absl::OkStatus();
}

bool Cluster::NoteSharedHosts(const JobReport& report, JobQuestion& question) const {
  const auto has_work = [](const ShownRun& shown) {
    return shown.run.nodes_size() > 1 && HasUntrackedWork(shown.run);
  };
  return std::ranges::any_of(report.runs, has_work) && NoteSharedHosts(question);
}

bool Cluster::NoteSharedHosts(JobQuestion& question) const {
  if (scheduler_ == nullptr || question.started.empty() || !question.started.front().has_uid())
    return false;
  const std::vector<v1::Facts> others =
      scheduler_->ListJobs(question.started.front().uid()).value_or(std::vector<v1::Facts>());
  bool found = false;
  for (v1::Facts& facts : question.started) {
    std::set<std::string> shared;
    for (const v1::Facts& other : others) {
      const bool came_later = facts.has_end_time() && other.start_time() >= facts.end_time() - 2;
      if (other.job_id() != facts.job_id() && !came_later)
        shared.insert(other.hosts().begin(), other.hosts().end());
    }
    for (const std::string& host : facts.hosts()) {
      if (!shared.contains(host) || std::ranges::count(facts.shared_hosts(), host) > 0) continue;
      facts.add_shared_hosts(host);
      found = true;
    }
  }
  return found;
}

// The first answers can name more nodes, or the owner and times that others need to be told.
std::optional<JobPlan> Cluster::Replan(const JobPlan& plan,
                                       const std::vector<NodeAnswer>& answers) const {
  const RunBuilder builder(answers);
  JobPlan better = plan;
  if (plan.question.scheduler_asked) {
    if (std::ranges::none_of(plan.question.started, &v1::Facts::hosts_incomplete))
      return std::nullopt;
    for (v1::Facts& facts : better.question.started) facts = builder.WithStored(facts);
    JobPlan wider = PlanFor(better.question.started, plan.question.started.front().uid());
    if (wider.nodes.size() <= plan.nodes.size()) return std::nullopt;
    better.nodes = std::move(wider.nodes);
    better.selector_of_node = std::move(wider.selector_of_node);
    return better;
  }
  const auto is_empty = [](const NodeAnswer& answer) {
    return answer.report.ok() && answer.report->parts().empty();
  };
  if (std::ranges::none_of(answers, is_empty)) return std::nullopt;
  const std::vector<ShownRun> runs = LatestAttempts(builder);
  if (runs.size() != 1 || !runs[0].run.facts().has_uid()) return std::nullopt;
  const v1::Facts& facts = runs[0].run.facts();
  for (v1::JobSelector& selector : better.selector_of_node) {
    selector.set_uid(facts.uid());
    selector.mutable_period()->set_start_time(facts.start_time());
    selector.mutable_period()->set_end_time(facts.end_time());
  }
  return better;
}

absl::StatusOr<JobReport> Cluster::SearchAllHosts(const std::string& typed_id) const {
  constexpr size_t kMaxSearchedHosts = 1024;
  std::vector<std::string> hosts;
  for (const SchedulerHost& host : scheduler_->ListHosts().value_or(std::vector<SchedulerHost>()))
    hosts.push_back(host.name);
  const std::optional<JobReference> job = ParseJobId(typed_id);
  if (!job || hosts.size() > kMaxSearchedHosts) return absl::NotFoundError("");
  JobPlan plan = PlanForFixedNodes({job->node_id});
  const v1::JobSelector selector = plan.selector_of_node.front();
  plan.question.typed_id = typed_id;
  plan.nodes = AddressesOf(hosts);
  plan.selector_of_node.assign(hosts.size(), selector);
  std::vector<NodeAnswer> answers = GetParts(plan, nullptr, /*details=*/true);
  if (const std::optional<JobPlan> better = Replan(plan, answers))
    answers = GetParts(*better, nullptr, /*details=*/true);
  // Nothing says that a node that is down was one of the job's.
  std::erase_if(answers, [](const NodeAnswer& answer) {
    return absl::IsUnavailable(answer.report.status());
  });
  return BuildJobReport(plan.question, answers, nullptr);
}

absl::StatusOr<JobReport> Cluster::ReportFromNodes(const std::string& typed_id,
                                                   const v1::ProcessQuery* query) const {
  const absl::StatusOr<JobPlan> plan = Locate(typed_id);
  if (plan.ok()) return Report(*plan, query);
  if (!absl::IsNotFound(plan.status()) || query != nullptr || scheduler_ == nullptr ||
      !scheduler_->forgets_ended_jobs())
    return plan.status();
  absl::StatusOr<JobReport> found = SearchAllHosts(typed_id);
  if (found.ok() || absl::IsPermissionDenied(found.status())) return found;
  return plan.status();
}

absl::StatusOr<JobReport> Cluster::Report(const JobPlan& plan,
                                          const v1::ProcessQuery* query) const {
  if (plan.question.started.empty() && !plan.question.unstarted.empty()) {
    return ExplainNotStarted(plan.question.typed_id, plan.question.unstarted.front());
  }
  std::vector<NodeAnswer> answers = GetParts(plan, query, /*details=*/query == nullptr);
  JobQuestion question = plan.question;
  if (const std::optional<JobPlan> better =
          query == nullptr ? Replan(plan, answers) : std::nullopt) {
    answers = GetParts(*better, nullptr, /*details=*/true);
    question = better->question;
  }
  if (query == nullptr && scheduler_ != nullptr) {
    for (v1::Facts& facts : question.started) scheduler_->AddDetails(facts).IgnoreError();
  }
  ASSIGN_OR_RETURN(JobReport report, BuildJobReport(question, answers, query));
  if (query == nullptr && NoteSharedHosts(report, question)) {
    ASSIGN_OR_RETURN(report, BuildJobReport(question, answers, query));
  }
  const auto is_running_task = [&question](const v1::Facts& facts) {
    return !facts.has_end_time() && facts.display_id() == facts.job_id() &&
           facts.job_id() != question.typed_id;
  };
  if (query == nullptr && scheduler_ != nullptr && scheduler_->forgets_ended_jobs() &&
      std::ranges::any_of(question.started, is_running_task))
    report.warnings.emplace_back(
        "tasks of this array that have ended are left out until all have; name one to see it");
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
