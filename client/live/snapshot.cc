#include "client/live/snapshot.h"

#include <algorithm>
#include <optional>

#include "client/live/standings.h"
#include "model/attempts.h"
#include "model/live_ranks.h"
#include "model/process_folds.h"
#include "model/report/labels.h"
#include "model/report/live_warnings.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

MergedFold MergedFoldOf(v1::PooledFold pooled) {
  MergedFold merged{.totals = std::move(*pooled.mutable_fold()),
                    .node_count = pooled.node_count(),
                    .nodes = {pooled.nodes().begin(), pooled.nodes().end()},
                    .steps = {pooled.steps().begin(), pooled.steps().end()}};
  for (int i = 0; i < merged.totals.members_size(); ++i)
    merged.members.push_back({.node = pooled.member_nodes(i), .process = merged.totals.members(i)});
  merged.totals.clear_members();
  SortNodeNames(merged.nodes);
  return merged;
}

void AddFoldsAndCensuses(const std::vector<NodePart>& parts, const ProcessRequest& request,
                         LiveSnapshot& snapshot) {
  FoldTally folds;
  RankTally ranks;
  snapshot.censuses.reserve(parts.size());
  for (const NodePart& each : parts) {
    const v1::PartView& view = *each.view;
    if (view.has_census()) snapshot.censuses[*each.node] = view.census();
    for (const v1::LiveRanks& group : view.census().ranks()) ranks.Add(group);
    for (const v1::PooledRanks& group : view.pooled().ranks()) ranks.Add(group);
    if (request.node.empty() || request.node == *each.node) {
      for (const v1::ProcessFold& fold : view.folds()) folds.Add(*each.node, fold);
    }
    if (!request.node.empty()) continue;
    for (const v1::PooledFold& fold : view.pooled().folds()) folds.Add(fold);
  }
  for (v1::PooledFold& fold : folds.TakeFolds())
    snapshot.folds.push_back(MergedFoldOf(std::move(fold)));
  snapshot.live_ranks = ranks.Groups();
}

// Merges each job's latest attempt, even one that the question does not know of yet. A view asks
// the scheduler only now and then, so the nodes are the first to tell of a new attempt.
JobReport MergeLatestAttempts(const JobQuestion& question, const RunBuilder& builder) {
  JobReport report = MergeJobs(question, builder);
  if (!question.scheduler_asked) return report;
  // Copying the question costs much for a long list, and only a job with two scripts needs it.
  const auto runs_script = [](const NodePart& each) {
    return each.part().role() == v1::ROLE_LEADER;
  };
  std::optional<JobQuestion> advanced;
  for (size_t i = 0; i < question.started.size(); ++i) {
    const auto parts = builder.PartsOf(report.runs[i].run);
    if (std::ranges::count_if(parts, runs_script) < 2) continue;
    v1::Facts facts = question.started[i];
    if (!AdvanceToLatestAttempt(parts, facts)) continue;
    if (!advanced) advanced = question;
    advanced->started[i] = std::move(facts);
  }
  if (advanced) return MergeJobs(*advanced, builder);
  return report;
}

}  // namespace

bool IsList(const JobQuestion& question) {
  return !question.list_title.empty() || question.started.size() + question.unstarted.size() > 1 ||
         std::ranges::any_of(question.unstarted, &v1::Facts::has_task_count);
}

LiveSnapshot BuildSnapshot(const JobQuestion& question, const std::vector<NodeAnswer>& answers,
                           std::map<std::string, SilentNode> silences,
                           const ProcessRequest& request, double time) {
  const RunBuilder builder(answers);
  LiveSnapshot snapshot{.time = time,
                        .report = MergeLatestAttempts(question, builder),
                        .list_title = question.list_title,
                        .lists_all_users = question.lists_all_users,
                        .silences = std::move(silences)};
  JobReport& report = snapshot.report;
  v1::ProcessQuery query = request.query;
  if (!request.node.empty()) query.set_limit(0);
  if (!IsList(question) || request.for_lists_too) AddProcesses(builder, query, report);
  std::erase_if(report.processes, [&request](const JobProcess& shown) {
    return !request.node.empty() && shown.node != request.node;
  });

  for (const v1::Facts& facts : question.unstarted)
    *report.runs.emplace_back().run.mutable_facts() = facts;
  if (snapshot.list_title.empty() && (IsList(question) || report.runs.size() > 1)) {
    snapshot.list_title = JobTitle(question.typed_id, report.runs.front().run.facts(), 24);
  }
  if (snapshot.list_title.empty() && !report.runs.empty()) {
    AddFoldsAndCensuses(builder.PartsOf(report.runs.front().run), request, snapshot);
  }
  const std::vector<AssessedRun>& runs = snapshot.report.runs;
  snapshot.warnings =
      FindWarnings(snapshot, runs.empty() ? SchedulerTraits() : TraitsOf(runs.front().run.facts()));
  if (question.overview) {
    Overview overview = *question.overview;
    AddStandings(snapshot, builder, overview);
    snapshot.overview = std::move(overview);
  }
  return snapshot;
}

}  // namespace jobtop
