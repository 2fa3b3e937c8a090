#include "daemon/runs/run_queries.h"

#include <csignal>

#include "common/status.h"
#include "model/ending.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

// The id of an array's last task is also the array's, and so brings the other tasks with it.
void KeepOneJob(const std::string& job_id, v1::NodeReport& report) {
  auto& parts = *report.mutable_parts();
  const auto is_other = [&job_id](const v1::PartView& view) {
    return view.part().job_id() != job_id;
  };
  if (std::ranges::all_of(parts, is_other)) return;
  parts.erase(std::remove_if(parts.begin(), parts.end(), is_other), parts.end());
}

// The latest that spans its attempt, if there is one.
const v1::Part& MainPart(const v1::NodeReport& report) {
  const auto& parts = report.parts();
  const auto whole = std::find_if(parts.rbegin(), parts.rend(), [](const v1::PartView& view) {
    return view.part().role() >= v1::ROLE_MEMBER;
  });
  return (whole == parts.rend() ? parts.rbegin() : whole)->part();
}

}  // namespace

std::optional<v1::Facts> RunQueries::FindFacts(const v1::GetRunRequest& request,
                                               const v1::NodeReport& local, const v1::Part& part) {
  for (const v1::Facts& stored : local.facts()) {
    if (part.closed() && BelongsTo(stored, part)) return stored;
  }
  // A brief epilogue needs nothing from the scheduler, and such jobs are the ones that come in
  // floods.
  const bool is_brief =
      request.form() == v1::RUN_FORM_EPILOGUE && part.usage().oom_kills() == 0 &&
      part.end_time() - part.start_time() < cluster_.config().advice.min_wall_seconds &&
      cluster_.config().advice_of_queue.empty();
  return facts_.FactsOf(part, /*refresh=*/!is_brief);
}

absl::StatusOr<JobReport> RunQueries::Gather(const std::optional<v1::Facts>& facts,
                                             const v1::NodeReport& local,
                                             const v1::Part& part) const {
  if (!facts) {
    ASSIGN_OR_RETURN(JobReport report,
                     BuildJobReport({.typed_id = part.job_id()},
                                    {{.name = local.node().name(), .report = local}}, nullptr));
    report.runs.front().run.mutable_facts()->set_hosts_incomplete(part.claims().node_count() != 1);
    return report;
  }
  const bool has_script = part.role() == v1::ROLE_LEADER && !facts->script_host().empty();
  const std::string own_name = has_script ? facts->script_host() : local.node().name();
  // This node needs no call, so a job on one node gets its summary without MUNGE too.
  v1::Facts others = *facts;
  others.mutable_hosts()->erase(
      std::remove(others.mutable_hosts()->begin(), others.mutable_hosts()->end(), own_name),
      others.hosts().end());
  JobPlan plan = cluster_.PlanForOne(others);
  plan.question.started = {*facts};
  std::vector<NodeAnswer> answers = cluster_.GetParts(plan, nullptr, /*details=*/true);
  answers.push_back({.name = own_name, .report = local});
  ASSIGN_OR_RETURN(JobReport report, BuildJobReport(plan.question, answers, nullptr));
  if (!cluster_.NoteSharedHosts(report, plan.question)) return report;
  facts_.Remember(plan.question.started.front());
  return BuildJobReport(plan.question, answers, nullptr);
}

absl::StatusOr<v1::GetRunResponse> RunQueries::Get(uid_t caller, const v1::GetRunRequest& request) {
  v1::GetPartsRequest own;
  own.mutable_jobs()->add_job_ids(request.job_id());
  own.set_details(true);
  ASSIGN_OR_RETURN(v1::GetPartsResponse local, parts_.Get(caller, own));
  KeepOneJob(request.job_id(), *local.mutable_report());
  v1::GetRunResponse response;
  if (local.report().parts().empty()) {
    if (request.only_if_first_node()) return response;
    return absl::NotFoundError("jobtopd has seen no such job on this node");
  }
  const v1::Part& part = MainPart(local.report());
  if (request.only_if_first_node() && !facts_.LooksFirst(part)) return response;
  if (request.form() == v1::RUN_FORM_EPILOGUE && part.claims().declines_summary()) return response;

  std::optional<v1::Facts> facts = FindFacts(request, local.report(), part);
  // Without the servers' figures, the nodes' own are used.
  if (facts && facts->state() < v1::JOB_STATE_ENDED && cluster_.AddLustreUse({&*facts}).ok() &&
      facts->has_lustre() && request.ending())
    facts_.Remember(*facts);
  ASSIGN_OR_RETURN(JobReport report, Gather(facts, local.report(), part));
  v1::Run& run = report.runs.front().run;
  if (request.ending()) {
    if (request.has_script_exit()) *run.mutable_script_exit() = request.script_exit();
    const uint32_t status = request.script_exit().wait_status();
    const bool being_killed = run.facts().state() == v1::JOB_STATE_COMPLETING &&
                              (request.has_script_exit() ? status == SIGKILL : !part.closed());
    SettleEnding(Instant::Now().wall, being_killed, run);
    if (request.verdict() > v1::JOB_STATE_ENDED && v1::JobState_IsValid(request.verdict()))
      run.mutable_facts()->set_state(request.verdict());
  }
  cluster_.Assess(report);
  if (request.form() == v1::RUN_FORM_UNSPECIFIED) {
    *response.mutable_run() = std::move(run);
    *response.mutable_assessment() = report.runs.front().assessment;
  } else if (request.form() == v1::RUN_FORM_EPILOGUE &&
             run.wall_seconds() <
                 cluster_.config().AdviceFor(run.facts().queue()).min_wall_seconds) {
    response.set_text(BriefSummaryText(report.runs.front()));
  } else {
    response.set_text(SummaryText(report, {}));
  }
  return response;
}

}  // namespace jobtop
