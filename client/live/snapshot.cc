#include "client/live/snapshot.h"

#include <algorithm>
#include <optional>

#include "model/attempts.h"
#include "model/process_folds.h"
#include "model/report/labels.h"
#include "model/report/live_warnings.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

void MergeFold(const v1::ProcessFold& fold, const std::string& node, MergedFold& merged) {
  merged.totals.set_key(fold.key());
  AddToFold(fold, merged.totals);
  merged.nodes.push_back(node);
  for (const v1::Process& member : fold.members()) merged.steps.insert(StepLabel(member));
  for (const v1::Process& member : fold.members()) {
    const auto place = std::ranges::find_if(merged.members, [&member](const JobProcess& each) {
      return IsSlower(member, each.process);
    });
    if (place - merged.members.begin() >= kListedMembers) break;
    merged.members.insert(place, {.node = node, .process = member});
    if (merged.members.size() > kListedMembers) merged.members.pop_back();
  }
}

void AddFoldsAndCensuses(const std::vector<NodePart>& parts, const ProcessRequest& request,
                         LiveSnapshot& snapshot) {
  std::map<std::string, MergedFold> folds;
  for (const NodePart& each : parts) {
    if (each.view->has_census()) snapshot.censuses[*each.node] = each.view->census();
    if (!request.node.empty() && request.node != *each.node) continue;
    for (const v1::ProcessFold& fold : each.view->folds()) {
      if (!fold.members().empty()) MergeFold(fold, *each.node, folds[fold.key()]);
    }
  }
  for (auto& [key, fold] : folds) {
    std::ranges::sort(fold.nodes, [](const std::string& a, const std::string& b) {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    });
    snapshot.folds.push_back(std::move(fold));
  }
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
  return snapshot;
}

}  // namespace jobtop
