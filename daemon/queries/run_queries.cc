#include "daemon/queries/run_queries.h"

#include <sys/wait.h>

#include <csignal>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "gather/assess_report.h"
#include "gather/gather_runs.h"
#include "gather/job_locator.h"
#include "gather/tree/tree_shape.h"
#include "model/ending.h"
#include "model/job_states.h"
#include "model/part_roles.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

// An epilogue waits for 2.7 s, in which a large run must also be graded and printed.
constexpr double kGatheringSeconds = 2.3;
// The nodes get this long even if the scheduler has used up that time.
constexpr double kLeastGatheringSeconds = 0.5;

// Returns this node's records of one job. The id of an array's last task is also the array's, and
// so brings the other tasks with it, which are left out unless the id is only the array's.
absl::StatusOr<v1::NodeReport> OwnRecordsOf(const std::string& job_id, uid_t caller,
                                            PartQueries& queries) {
  v1::GetPartsRequest request;
  request.mutable_jobs()->add_job_ids(job_id);
  request.set_details(true);
  request.set_page_bytes(UINT32_MAX);
  const auto is_other = [&job_id](const v1::PartView& view) {
    return view.part().job_id() != job_id;
  };
  std::optional<v1::NodeReport> latest;
  do {
    ASSIGN_OR_RETURN(v1::GetPartsResponse page, queries.Get(caller, request));
    auto& parts = *page.mutable_report()->mutable_parts();
    if (!std::ranges::all_of(parts, is_other)) {
      parts.erase(std::remove_if(parts.begin(), parts.end(), is_other), parts.end());
      return std::move(*page.mutable_report());
    }
    if (!latest) latest = std::move(*page.mutable_report());
    request.set_before_sequence(page.next_before_sequence());
  } while (request.before_sequence() != 0);
  return *std::move(latest);
}

// The latest part that spans its run, or else the latest of all.
const v1::Part& MainPart(const v1::NodeReport& report) {
  const auto& parts = report.parts();
  const auto whole = std::find_if(parts.rbegin(), parts.rend(), [](const v1::PartView& view) {
    return SpansAttempt(view.part().role());
  });
  return (whole == parts.rend() ? parts.rbegin() : whole)->part();
}

// The sources that a node has: its own records, its FactsKeeper's answer, and the job's other
// nodes. Accounting and the archive are left to the client, since neither has the job before its
// end.
class NodeSources final : public JobSources {
 public:
  NodeSources(const Cluster& cluster, FactsKeeper& keeper, FactsKeeper::Answer answer,
              const v1::NodeReport& local, const v1::Part& part, PartsWanted wanted)
      : cluster_(cluster),
        keeper_(keeper),
        scheduler_(cluster.AllowedScheduler(part.scheduler())),
        answer_(std::move(answer)),
        local_(local),
        wanted_(std::move(wanted)),
        own_name_(local.node().name()) {
    if (answer_.facts && part.role() == v1::ROLE_LEADER && !answer_.facts->script_host().empty())
      own_name_ = answer_.facts->script_host();
  }

  FactsList AskController() override {
    RETURN_IF_ERROR(answer_.status);
    return EarlierAnswer();
  }

  std::vector<v1::Facts> EarlierAnswer() override {
    return answer_.facts ? std::vector{*answer_.facts} : std::vector<v1::Facts>();
  }

  // This node needs no call, so a job on one node gets its summary without MUNGE too.
  void AskNodes(const std::vector<v1::Facts>& attempts, const AnswerSink& sink) override {
    const JobPlan plan = PlanForOtherNodes(attempts);
    PartsWanted wanted = wanted_;
    // Direct calls have one timeout, whereas dead nodes in a tree can add to each other's.
    double& deadline = wanted.place.deadline_uptime;
    deadline = plan.nodes.size() <= kTreeWidth
                   ? INFINITY
                   : std::max(deadline, Uptime() + kLeastGatheringSeconds);
    cluster_.nodes().ReadParts(plan, wanted, sink);
    wanted_.may_pool = false;
    SearchNodes(std::nullopt, sink);
  }

  // Lets the runs have their kept stacks, for which this node's `parts` are asked too.
  void AllowKeptStacks(PartQueries& parts) { parts_ = &parts; }

  void AskNodesForKeptStacks(const std::vector<v1::Facts>& attempts,
                             const AnswerSink& sink) override {
    if (parts_ == nullptr) return;
    v1::GetPartsRequest request;
    for (const v1::Facts& facts : attempts) request.mutable_jobs()->add_job_ids(facts.job_id());
    request.set_kept_stacks(true);
    if (const auto own = parts_->Get(wanted_.place.user.value_or(0), request); own.ok())
      sink({{.name = own_name_, .report = own->report()}});
    if (Uptime() >= wanted_.place.deadline_uptime) return;
    cluster_.nodes().ReadParts(PlanForOtherNodes(attempts),
                               {.kept_stacks = true,
                                .may_pool = true,
                                .place = wanted_.place,
                                .allowance = wanted_.allowance},
                               sink);
  }

  // No host is called that only the job's environment names, since the owner can forge that.
  void SearchNodes(std::optional<uid_t> /*owner*/, const AnswerSink& sink) override {
    if (!std::exchange(has_given_own_, true)) sink({{.name = own_name_, .report = local_}});
  }

  absl::Status AddDetails(v1::Facts& /*facts*/) override { return answer_.details; }

  std::vector<v1::Facts> ListJobsOf(uid_t owner) override {
    if (scheduler_ == nullptr || !answer_.status.ok() || !keeper_.TrySpendQuery()) return {};
    return scheduler_->ListRunningJobs(owner).value_or(std::vector<v1::Facts>());
  }

 private:
  JobPlan PlanForOtherNodes(const std::vector<v1::Facts>& attempts) const {
    std::vector<v1::Facts> elsewhere = attempts;
    for (v1::Facts& facts : elsewhere) {
      auto& hosts = *facts.mutable_hosts();
      hosts.erase(std::remove(hosts.begin(), hosts.end(), own_name_), hosts.end());
    }
    // The keeper has looked up a running job's addresses, or has failed to, and there is no time
    // to try again.
    const bool may_ask = answer_.facts && HasEnded(answer_.facts->state());
    return JobLocator(cluster_, may_ask ? scheduler_ : nullptr)
        .PlanFor(std::move(elsewhere), OwnerOf(attempts.back()));
  }

  const Cluster& cluster_;
  FactsKeeper& keeper_;
  const Scheduler* scheduler_;
  const FactsKeeper::Answer answer_;
  const v1::NodeReport& local_;
  PartsWanted wanted_;
  std::string own_name_;
  bool has_given_own_ = false;
  PartQueries* parts_ = nullptr;  // Null unless the caller may be sent stacks.
};

FactsKeeper::Priority PriorityOf(const v1::GetRunRequest& request, const v1::Part& part,
                                 const Config& config) {
  using Priority = FactsKeeper::Priority;
  if (!request.ending()) return Priority::kIfAffordable;
  double min_wall_seconds = config.AdviceFor(part.claims().queue()).min_wall_seconds;
  if (part.claims().queue().empty()) {
    for (const auto& [queue, advice] : config.advice_of_queue)
      min_wall_seconds = std::min(min_wall_seconds, advice.min_wall_seconds);
  }
  // The scheduler's clock for the job starts a moment before the node sees it.
  constexpr double kLaunchShare = 0.9;
  if (part.end_time() - part.start_time() >= kLaunchShare * min_wall_seconds)
    return Priority::kGrading;
  // The line or two for a brief job need the scheduler only to name its other nodes, to say why it
  // was killed, or to advise on memory. Such jobs are the ones that come in floods.
  const bool is_plain = request.form() == v1::RUN_FORM_EPILOGUE &&
                        part.claims().node_count() == 1 && part.usage().oom_kills() == 0 &&
                        !WIFSIGNALED(part.script_exit().wait_status());
  return is_plain ? Priority::kCached : Priority::kIfAffordable;
}

// Settles the state of a job whose work is over, before the scheduler has.
void EndRun(const v1::GetRunRequest& request, const v1::Part& part, v1::Run& run) {
  if (request.has_script_exit()) *run.mutable_script_exit() = request.script_exit();
  const uint32_t status = request.script_exit().wait_status();
  const bool being_killed = run.facts().state() == v1::JOB_STATE_COMPLETING &&
                            (request.has_script_exit() ? status == SIGKILL : !part.closed());
  InferEnding(Instant::Now().wall, being_killed, run);
  if (HasKnownEnding(request.verdict()) && v1::JobState_IsValid(request.verdict()))
    run.mutable_facts()->set_state(request.verdict());
}

}  // namespace

FactsKeeper::Answer RunQueries::FindFacts(const Cluster& cluster, const v1::GetRunRequest& request,
                                          const v1::NodeReport& local, const v1::Part& part) {
  const auto is_of_part = [&part](const v1::Facts& facts) {
    return part.closed() && BelongsTo(facts, part) && part.start_time() < facts.end_time() + 1;
  };
  for (const v1::Facts& stored : local.facts()) {
    if (is_of_part(stored) && HasKnownEnding(stored.state())) return {.facts = stored};
  }
  FactsKeeper::Answer answer = facts_.FactsOf(part, PriorityOf(request, part, cluster.config()));
  const auto stored = std::ranges::find_if(local.facts(), is_of_part);
  if (!answer.facts && stored != local.facts().end()) return {.facts = *stored};
  // Without the servers' figures, the nodes' own are used.
  if (answer.facts && !HasEnded(answer.facts->state()))
    cluster.nodes().AddLustreUse(*answer.facts).IgnoreError();
  return answer;
}

absl::StatusOr<JobReport> RunQueries::Gather(const Cluster& cluster, uid_t caller,
                                             const v1::GetRunRequest& request,
                                             const v1::NodeReport& local, const v1::Part& part,
                                             bool is_private) {
  // Whoever gets the run as a message gets each node's timeline too.
  const PartsWanted wanted{
      .details = true,
      .may_pool = request.form() != v1::RUN_FORM_UNSPECIFIED,
      .place = {.user = caller,
                .depth = 1,
                .deadline_uptime = request.ending() ? Uptime() + kGatheringSeconds : INFINITY},
      .allowance = outbound_.AllowanceOf(caller)};
  NodeSources sources(cluster, facts_, FindFacts(cluster, request, local, part), local, part,
                      wanted);
  if (is_private) sources.AllowKeptStacks(parts_);
  GatheredRuns gathered = GatherRuns({.job = {.node_id = part.job_id()}}, sources);
  std::erase_if(gathered.runs,
                [&part](const v1::Run& run) { return run.facts().job_id() != part.job_id(); });
  if (gathered.runs.empty())
    return absl::NotFoundError("the monitoring service jobtopd no longer has a record of the job");
  JobReport report{.typed_id = part.job_id(), .runs = LatestAttempts(std::move(gathered.runs))};
  v1::Run& run = report.runs.front().run;
  if (request.ending()) facts_.Remember(run.facts());
  // Without the scheduler's facts, nothing says that this was the job's only node.
  if (run.facts_inferred() && part.claims().node_count() != 1)
    run.mutable_facts()->set_hosts_incomplete(true);
  return report;
}

absl::StatusOr<std::vector<NodeAddress>> RunQueries::LocateNodes(
    uid_t caller, const std::string& job_id, const std::vector<std::string>& nodes) {
  ASSIGN_OR_RETURN(const v1::NodeReport local, OwnRecordsOf(job_id, caller, parts_));
  if (local.parts().empty()) return absl::FailedPreconditionError("the job was not on this node");
  const v1::Part& part = MainPart(local);
  std::vector<v1::Facts> attempts(local.facts().begin(), local.facts().end());
  FactsKeeper::Answer answer = facts_.FactsOf(part, FactsKeeper::Priority::kCached);
  const auto is_of_part = [&part](const v1::Facts& facts) { return BelongsTo(facts, part); };
  if (!answer.facts && !(part.closed() && std::ranges::any_of(attempts, is_of_part)))
    answer = facts_.FactsOf(part, FactsKeeper::Priority::kIfAffordable);
  if (answer.facts) attempts.push_back(*std::move(answer.facts));
  if (attempts.empty())
    return absl::FailedPreconditionError("this node cannot learn which nodes the job has");
  absl::flat_hash_set<absl::string_view> hosts;
  for (const v1::Facts& facts : attempts) hosts.insert(facts.hosts().begin(), facts.hosts().end());
  for (const std::string& node : nodes) {
    if (!hosts.contains(node))
      return absl::PermissionDeniedError("jobtopd calls only the nodes of the job for its owner");
  }
  const std::shared_ptr<const Cluster> cluster = cluster_.get();
  // The keeper has looked up a running job's addresses.
  const bool may_ask = HasEnded(attempts.back().state());
  return JobLocator(*cluster, may_ask ? cluster->AllowedScheduler(part.scheduler()) : nullptr)
      .AddressesOf(nodes);
}

absl::StatusOr<v1::GetRunResponse> RunQueries::Get(uid_t caller, const v1::GetRunRequest& request,
                                                   bool is_private) {
  const std::string key = absl::StrCat(caller, is_private ? "+" : "-", request.SerializeAsString());
  return answers_.Share(key, [&] { return Answer(caller, request, is_private); }).get();
}

absl::StatusOr<v1::GetRunResponse> RunQueries::Answer(uid_t caller,
                                                      const v1::GetRunRequest& request,
                                                      bool is_private) {
  const std::shared_ptr<const Cluster> shared_cluster = cluster_.get();
  const Cluster& cluster = *shared_cluster;
  ASSIGN_OR_RETURN(const v1::NodeReport local, OwnRecordsOf(request.job_id(), caller, parts_));
  v1::GetRunResponse response;
  if (local.parts().empty()) {
    if (request.only_if_first_node()) return response;
    return absl::NotFoundError("the monitoring service jobtopd has not seen this job on this node");
  }
  const v1::Part& part = MainPart(local);
  if (request.only_if_first_node() && !facts_.ShowsFirstNode(part)) return response;
  if (request.form() == v1::RUN_FORM_EPILOGUE && part.claims().declines_summary()) return response;

  ASSIGN_OR_RETURN(JobReport report, Gather(cluster, caller, request, local, part, is_private));
  v1::Run& run = report.runs.front().run;
  // In an interactive session, `jobtop summary` is not the last line of anything.
  const bool goes_on = run.facts().request().interactive() && !request.has_script_exit() &&
                       request.form() != v1::RUN_FORM_EPILOGUE &&
                       run.facts().state() == v1::JOB_STATE_RUNNING;
  if (request.ending() && !goes_on) EndRun(request, part, run);
  AssessReport(cluster, report);
  if (request.form() == v1::RUN_FORM_UNSPECIFIED) {
    *response.mutable_run() = std::move(run);
    *response.mutable_assessment() = report.runs.front().assessment;
  } else if (request.form() == v1::RUN_FORM_EPILOGUE &&
             GetsBriefSummary(run,
                              cluster.config().AdviceFor(run.facts().queue()).min_wall_seconds)) {
    response.set_text(BriefSummaryText(report.runs.front()));
  } else {
    response.set_text(SummaryText(report, {}));
  }
  return response;
}

}  // namespace jobtop
