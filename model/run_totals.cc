#include "model/run_totals.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "model/equipment.h"
#include "model/merge.h"
#include "model/phases.h"
#include "model/progress.h"
#include "model/rank_work.h"
#include "model/runtimes.h"
#include "model/timeline.h"
#include "model/timeline_digest.h"

namespace jobtop {
namespace {

void AddPart(const v1::Part& part, v1::RunNode& node, v1::Run& run) {
  node.set_status(v1::NODE_STATUS_MEASURED);
  node.add_part_sequences(part.sequence());
  node.mutable_allocation()->MergeFrom(part.confinement());
  *node.mutable_size() = part.node_size();
  if (part.has_survey()) AddSurvey(part.survey(), *node.mutable_survey());
  if (part.has_first_oom_kill() && !node.has_first_oom_kill())
    *node.mutable_first_oom_kill() = part.first_oom_kill();
  if (HasGap(part.provenance(), v1::GAP_INTERRUPTED)) node.set_interrupted_time(part.end_time());
  if (part.has_progress()) AddProgress(part.progress(), *run.mutable_progress());
  if (part.has_script_exit()) *run.mutable_script_exit() = part.script_exit();
  if (run.facts().has_request() &&
      run.facts().request().memory_form() == v1::MEMORY_FORM_UNSPECIFIED)
    run.mutable_facts()->mutable_request()->set_memory_form(part.claims().memory_form());
  AddOverTime(part.usage(), *node.mutable_usage());
  AddRuntimesOverTime(part.runtimes(), *node.mutable_runtimes());
  if (part.has_activity()) AddActivity(part.activity(), *node.mutable_activity());
  if (part.has_timeline()) AddOverTime(part.timeline(), *node.mutable_timeline());
  if (part.has_equipment()) AddEquipmentOfPart(part.equipment(), node);
  v1::Provenance provenance = part.provenance();
  // On cgroup v1, Slurm 26.05 makes no cgroup for CPU time on a node where the job runs nothing.
  if (part.role() == v1::ROLE_MEMBER && part.usage().cpu_seconds() == 0) provenance.clear_cpu();
  AddProvenance(provenance, *run.mutable_provenance());
  AddSteps(part.steps(), *run.mutable_steps());
  for (const std::string& alias : part.aliases()) {
    if (std::ranges::count(run.aliases(), alias) == 0) run.add_aliases(alias);
  }
}

// Adds a command, without its name if it is jobtop's own hook. The hook's time stays in the total,
// but it is not one of the user's commands.
void AddCommand(const v1::Command& command, CommandTable& commands) {
  const auto count = static_cast<double>(std::max<uint64_t>(command.count(), 1));
  if (!IsOwnHook(command.name(), command.cpu_seconds() / count)) return commands.Add(command);
  v1::Command unnamed;
  unnamed.set_cpu_seconds(command.cpu_seconds());
  commands.Add(unnamed);
}

// A node of release 0.1 has no phases, and the other nodes' must not pass for the whole job's.
void AddPhases(const NodeParts& parts, v1::Run& run) {
  PhaseTable phases;
  double cpu_seconds = 0;
  for (const NodePart& each : parts) {
    phases.AddAlongside(each.part().phases());
    phases.AddAlongside(each.view->pooled().phases());
    cpu_seconds += each.part().usage().cpu_seconds();
  }
  if (phases.cpu_seconds() >= 0.95 * cpu_seconds - 0.1) *run.mutable_phases() = phases.Rows();
}

void AddDigests(v1::Run& run) {
  for (v1::RunNode& node : *run.mutable_nodes()) {
    if (!node.has_timeline()) continue;
    *node.mutable_timeline_digest() =
        DigestOf(node.timeline(), node.has_first_oom_kill() ? &node.first_oom_kill() : nullptr);
  }
}

// True if the scheduler counts each core as one CPU. A job's cpuset then holds all the hardware
// threads of as many cores as the job has CPUs. For a job that is not confined, the node's size is
// compared with the scheduler's counts.
bool CountsCores(const v1::Facts& facts, const v1::RunNode& node, uint32_t cpus) {
  const v1::Resources& size = node.size();
  if (size.cores() == size.cpus()) return false;
  const auto& counts = facts.limits().node_cpus();
  const bool is_confined = node.allocation().has_cpus() && node.allocation().cpus() < size.cpus();
  if (is_confined) return node.allocation().cores() == cpus;
  return std::ranges::count(counts, size.cores()) > 0 &&
         std::ranges::count(counts, size.cpus()) == 0;
}

}  // namespace

void AddCommandsOfJob(const Commands& commands, CommandTable& table) {
  for (const v1::Command& command : commands) AddCommand(command, table);
}

void AddNodes(const NodeParts& parts, v1::Run& run) {
  absl::flat_hash_map<absl::string_view, v1::RunNode*> nodes;
  nodes.reserve(run.facts().hosts_size());
  const auto node_named = [&](const std::string& name) -> v1::RunNode& {
    v1::RunNode*& node = nodes[name];
    if (node == nullptr) {
      node = run.add_nodes();
      node->set_name(name);
    }
    return *node;
  };
  for (const std::string& host : run.facts().hosts()) node_named(host);
  CommandTable commands;
  for (const NodePart& each : parts) {
    v1::RunNode& node = node_named(*each.node);
    AddPart(each.part(), node, run);
    AddCommandsOfJob(each.part().commands(), commands);
    if (each.view->has_timeline_digest())
      *node.mutable_timeline_digest() = each.view->timeline_digest();
    const v1::PooledParts& pooled = each.view->pooled();
    if (pooled.has_timeline()) AddOverNodes(pooled.timeline(), *run.mutable_timeline());
    AddCommandsOfJob(pooled.commands(), commands);
    AddSteps(pooled.steps(), *run.mutable_steps());
  }
  AddUpRankWork(parts, run);
  AddPhases(parts, run);
  if (run.nodes_size() > kMostNodesWithoutDigests) AddDigests(run);
  // Without the progress of one part, the others cannot tell when the job last did anything.
  if (!std::ranges::all_of(parts, [](const NodePart& each) { return each.part().has_progress(); }))
    run.clear_progress();
  *run.mutable_commands() = commands.Rows(commands.cpu_seconds());
  std::stable_sort(
      run.mutable_steps()->pointer_begin(), run.mutable_steps()->pointer_end(),
      [](const v1::Step* a, const v1::Step* b) { return a->start_time() < b->start_time(); });
}

void AddUpNodes(v1::Run& run) {
  for (const v1::RunNode& node : run.nodes()) {
    AddOverNodes(node.usage(), *run.mutable_usage());
    if (node.has_activity()) AddActivity(node.activity(), *run.mutable_activity());
    if (node.has_timeline()) AddOverNodes(node.timeline(), *run.mutable_timeline());
  }
  AddUpEquipment(run);
}

v1::Resources TotalAllocation(const v1::Run& run) {
  const auto all = [&run](bool (v1::Resources::*has)() const) {
    return std::ranges::all_of(
        run.nodes(), [has](const v1::RunNode& node) { return (node.allocation().*has)(); });
  };
  v1::Resources total;
  for (const v1::RunNode& node : run.nodes()) {
    total.set_cpus(total.cpus() + node.allocation().cpus());
    total.set_cores(total.cores() + node.allocation().cores());
    total.set_memory_bytes(total.memory_bytes() + node.allocation().memory_bytes());
  }
  if (!all(&v1::Resources::has_cpus)) total.clear_cpus();
  if (!all(&v1::Resources::has_cores)) total.clear_cores();
  if (!all(&v1::Resources::has_memory_bytes)) total.clear_memory_bytes();
  return total;
}

void ReconcileAllocation(v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const v1::Resources confined = TotalAllocation(run);
  const bool cpusets_agree = confined.has_cpus() && confined.cpus() == facts.allocation().cpus();
  const bool cores_agree = confined.has_cores() && confined.cores() == facts.allocation().cpus();
  for (int i = 0; i < run.nodes_size(); ++i) {
    v1::Resources& share = *run.mutable_nodes(i)->mutable_allocation();
    if (i < facts.host_cpus_size()) {
      const uint32_t cpus = facts.host_cpus(i);
      if (CountsCores(facts, run.nodes(i), cpus)) {
        share.set_cores(cpus);
      } else if (share.cpus() != cpus) {
        share.clear_cores();
      }
      share.set_cpus(cpus);
    } else if (cores_agree && CountsCores(facts, run.nodes(i), share.cores())) {
      share.set_cpus(share.cores());
    } else if (!cpusets_agree) {
      share.clear_cpus();
      share.clear_cores();
    }
    if (i < facts.host_memory_bytes_size()) share.set_memory_bytes(facts.host_memory_bytes(i));
    if (run.nodes_size() == 1 && !facts.hosts_incomplete() &&
        facts.allocation().has_memory_bytes()) {
      share.set_memory_bytes(facts.allocation().memory_bytes());
    }
  }
  // A job that asks for no memory can still get a limit, as pbs_cgroups gives one by default.
  const auto is_limited = [offered = facts.limits().node_memory_bytes()](const v1::RunNode& node) {
    return node.allocation().memory_bytes() < (offered > 0 ? offered : node.size().memory_bytes());
  };
  if (!facts.allocation().has_memory_bytes() && confined.memory_bytes() > 0 &&
      std::ranges::all_of(run.nodes(), is_limited))
    run.mutable_facts()->mutable_allocation()->set_memory_bytes(confined.memory_bytes());
  if (const v1::Resources total = TotalAllocation(run); total.has_cores()) {
    run.mutable_facts()->mutable_allocation()->set_cores(total.cores());
  }
}

void ReconcileWallTime(const NodeParts& parts, v1::Run& run) {
  if (run.facts().has_wall_seconds()) run.set_wall_seconds(run.facts().wall_seconds());
  if (parts.empty()) return;
  const PartSpan span = SpanOf(parts);
  const double measured = std::max(0.0, span.end - span.start);
  if (!run.has_wall_seconds() ||
      std::abs(measured - run.wall_seconds()) <= (span.spans_attempt ? 3 : 1)) {
    // A job's cgroups can outlast it by a second or two, while the scheduler kills what is left.
    const bool is_over = run.has_wall_seconds() && run.facts().has_end_time();
    run.set_wall_seconds(is_over ? std::min(measured, run.wall_seconds() + 1) : measured);
  }
}

}  // namespace jobtop
