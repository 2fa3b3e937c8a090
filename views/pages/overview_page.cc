#include "views/pages/overview_page.h"

#include <map>

#include "model/job_states.h"
#include "model/report/labels.h"
#include "model/report/overview.h"
#include "model/stall.h"
#include "views/overview_json.h"
#include "views/pages/rows.h"

namespace jobtop {
namespace {

// Grading 20,000 jobs for each frame would take too long, and those beyond these waste the least.
constexpr size_t kMostGradedJobs = 2000;

Json StandingRow(const JobStanding& job, const v1::Run& run, const std::string& grade) {
  Json row = PlainJobRow(run, grade);
  Put(row, "idle_cores", job.holding.idle_cores);
  if (job.holding.gpus > 0) Put(row, "idle_gpus", job.holding.idle_gpus);
  for (const LiveWarning& warning : job.warnings) row["warnings"].push_back(warning.text);
  return row;
}

Json BusyNodeObjects(const LiveSnapshot& snapshot, const Overview& overview) {
  struct BusyNode {
    Holding holding;
    std::vector<size_t> rows;
    std::string problem;
  };
  std::map<std::string, BusyNode> nodes;
  for (size_t row = 0; row < overview.jobs.size(); ++row) {
    const v1::Run& run = snapshot.report.runs[overview.jobs[row].run_index].run;
    const bool has_stalled = FindStall(run).has_value();
    for (const v1::RunNode& node : run.nodes()) {
      BusyNode& busy = nodes[node.name()];
      busy.holding.Add(CpuHoldingOf(node, has_stalled));
      busy.rows.push_back(row);
      if (node.status() == v1::NODE_STATUS_MISSING) busy.problem = node.problem();
    }
  }
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const auto& [name, node] : nodes) names.push_back(name);
  SortNodeNames(names);
  Json objects = Json::array();
  for (const std::string& name : names) {
    const BusyNode& node = nodes[name];
    Json& object = objects.emplace_back(
        Json{{"name", name}, {"cpus", node.holding.cpus}, {"rows", node.rows}});
    const auto silence = snapshot.silences.find(name);
    const bool is_silent = silence != snapshot.silences.end();
    Put(object, "problem", is_silent ? silence->second.problem : node.problem);
    if (node.holding.measured_cpus > 0 && !is_silent)
      object["working"] = Rounded(node.holding.working_cpus / node.holding.measured_cpus);
  }
  return objects;
}

}  // namespace

std::string OverviewPage(const LiveSnapshot& snapshot) {
  const Overview overview = snapshot.overview.value_or(Overview());
  const std::vector<AssessedRun>& runs = snapshot.report.runs;
  Json page = OverviewTotals(snapshot, overview);
  page["warnings"] = ExplainedWarnings(snapshot.warnings);
  if (snapshot.lists_all_users) {
    page["nodes"] = BusyNodeObjects(snapshot, overview);
    for (const OverviewFold fold :
         {OverviewFold::kUser, OverviewFold::kAccount, OverviewFold::kQueue})
      page["groups"][FoldWord(fold)] = GroupObjects(snapshot, {.fold = fold});
  }
  std::vector<const v1::Run*> not_running;
  for (const AssessedRun& shown : runs) {
    const v1::JobState state = shown.run.facts().state();
    if (state != v1::JOB_STATE_RUNNING && !HasEnded(state)) not_running.push_back(&shown.run);
  }
  const size_t running = overview.jobs.size();
  const auto row = [&](size_t index) {
    if (index >= running) return PlainJobRow(*not_running[index - running], "");
    const JobStanding& job = overview.jobs[index];
    const v1::Run& run = runs[job.run_index].run;
    return StandingRow(job, run, index < kMostGradedJobs ? overview.grade(run) : "");
  };
  return CollectText(
      [&](const TextSink& out) { WriteWithRows(page, running + not_running.size(), row, out); });
}

}  // namespace jobtop
