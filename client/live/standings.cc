#include "client/live/standings.h"

#include <algorithm>
#include <cmath>

#include "model/report/live_warnings.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// The scheduler is asked only once a minute. A job that has ended since must not show as idle.
bool HasLeft(const NodeParts& parts) {
  const auto is_leader = [](const NodePart& each) { return each.part().role() == v1::ROLE_LEADER; };
  return !SpanOf(parts).open && std::ranges::any_of(parts, is_leader);
}

std::vector<NodeHealth> HealthFromParts(const LiveSnapshot& snapshot, const v1::Run& run,
                                        const NodeParts& parts) {
  absl::flat_hash_map<absl::string_view, const v1::ProcessCensus*> censuses;
  for (const NodePart& each : parts) {
    if (each.view->has_census()) censuses[*each.node] = &each.view->census();
  }
  std::vector<NodeHealth> nodes;
  nodes.reserve(run.nodes_size());
  for (const v1::RunNode& node : run.nodes())
    nodes.push_back(HealthOfNode(snapshot, run, node, censuses[node.name()]));
  return nodes;
}

}  // namespace

void AddStandings(const LiveSnapshot& snapshot, const RunBuilder& builder, Overview& overview) {
  const std::vector<AssessedRun>& runs = snapshot.report.runs;
  overview.jobs.reserve(runs.size());
  for (size_t index = 0; index < runs.size(); ++index) {
    const v1::Run& run = runs[index].run;
    const NodeParts parts = builder.PartsOf(run);
    if (run.facts().state() != v1::JOB_STATE_RUNNING || HasLeft(parts)) continue;
    JobStanding& job =
        overview.jobs.emplace_back(JobStanding{.run_index = index, .holding = HoldingOf(run)});
    AddWarningsOfRun(snapshot, run, HealthFromParts(snapshot, run, parts), TraitsOf(run.facts()),
                     job.warnings);
    overview.total.Add(job.holding);
  }
  // Tenths of a core are noise, and would shuffle the rows in every frame.
  std::ranges::stable_sort(overview.jobs, std::greater(), [](const JobStanding& job) {
    return std::pair(std::round(2 * job.holding.waste()), !job.warnings.empty());
  });
}

}  // namespace jobtop
