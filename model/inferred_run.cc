#include "model/inferred_run.h"

#include <algorithm>
#include <set>

#include "model/ending.h"
#include "model/facts_merge.h"
#include "model/run_totals.h"
#include "model/stall.h"

namespace jobtop {
namespace {

v1::Facts InferFacts(const NodeParts& parts) {
  v1::Facts facts;
  facts.set_scheduler(parts.front().part().scheduler());
  facts.set_job_id(parts.front().part().job_id());
  facts.set_display_id(facts.job_id());
  std::set<std::string> hosts;
  for (const NodePart& each : parts) {
    const v1::Part& part = each.part();
    hosts.insert(*each.node);
    if (part.has_uid()) facts.set_uid(part.uid());
    if (part.role() == v1::ROLE_LEADER) facts.set_script_host(*each.node);
    if (!part.claims().display_id().empty()) facts.set_display_id(part.claims().display_id());
    FillFactsFromClaims(part.claims(), facts);
    if (!facts.queue().empty()) continue;
    facts.set_queue(part.claims().queue());
    facts.set_account(part.claims().account());
    facts.set_cluster(part.claims().cluster());
  }
  facts.mutable_hosts()->Assign(hosts.begin(), hosts.end());
  const PartSpan span = SpanOf(parts);
  facts.set_state(span.open ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_ENDED);
  facts.set_start_time(span.start);
  if (!span.open) facts.set_end_time(span.end);
  return facts;
}

}  // namespace

uint32_t NodeCountInEnvironment(const NodeParts& parts) {
  uint32_t count = 0;
  for (const NodePart& each : parts) count = std::max(count, each.part().claims().node_count());
  return count;
}

void InferAllocation(const NodeParts& parts, v1::Run& run) {
  v1::Facts& facts = *run.mutable_facts();
  const uint32_t node_count = NodeCountInEnvironment(parts);
  facts.set_hosts_incomplete(node_count > static_cast<uint32_t>(run.nodes_size()));
  *facts.mutable_allocation() = TotalAllocation(run);
  if (facts.hosts_incomplete()) return;
  const auto described = std::ranges::find_if(
      parts, [](const NodePart& each) { return each.part().claims().allocation().has_cpus(); });
  if (described == parts.end()) return;
  // A cgroup's limits prevail over the environment, which the owner can forge. The exception is a
  // cpuset that holds the whole node, since the site may simply not confine jobs.
  const v1::Resources& claimed = described->part().claims().allocation();
  v1::Resources& allocation = *facts.mutable_allocation();
  if (!allocation.has_memory_bytes() && claimed.has_memory_bytes())
    allocation.set_memory_bytes(claimed.memory_bytes());
  const bool is_confined = std::ranges::all_of(run.nodes(), [](const v1::RunNode& node) {
    return node.allocation().has_cpus() && node.allocation().cpus() < node.size().cpus();
  });
  if (is_confined && claimed.cpus() != allocation.cores()) return;
  allocation.set_cpus(claimed.cpus());
  allocation.clear_cores();
  if (run.nodes_size() == 1) facts.mutable_host_cpus()->Resize(1, claimed.cpus());
  ReconcileAllocation(run);
}

v1::Run InferRun(const NodeParts& parts) {
  v1::Run run;
  run.set_facts_inferred(true);
  *run.mutable_facts() = InferFacts(parts);
  AddNodes(parts, run);
  InferAllocation(parts, run);
  ReconcileWallTime(parts, run);
  AddUpNodes(run);
  AddStalls(parts, run);
  if (run.facts().state() == v1::JOB_STATE_ENDED && run.has_script_exit())
    InferEnding(run.facts().end_time(), /*being_killed=*/false, run);
  return run;
}

}  // namespace jobtop
