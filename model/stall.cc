#include "model/stall.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "model/efficiency.h"
#include "model/job_states.h"
#include "model/merge.h"
#include "model/progress.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// A step ends on its nodes within this time of when its launcher notices.
constexpr double kStepEndSeconds = 10;

std::optional<double> StallTimeOfParts(const NodeParts& parts) {
  absl::flat_hash_map<absl::string_view, const v1::Part*> latest_of_node;
  for (const NodePart& each : parts) latest_of_node[*each.node] = &each.part();
  double since_time = 0;
  double left_time = 0;
  bool has_stuck_process = false;
  for (const auto& [node, part] : latest_of_node) {
    if (HasGap(part->provenance(), v1::GAP_INTERRUPTED)) return std::nullopt;
    if (part->progress().has_stalled_since_time()) {
      since_time = std::max(since_time, part->progress().stalled_since_time());
      // A member also stalls on a node where the job runs nothing, but keeps no stacks then.
      has_stuck_process |= part->role() != v1::ROLE_MEMBER || part->stacks_were_kept();
    } else if (part->closed()) {
      left_time = std::max(left_time, part->end_time());
    } else {
      return std::nullopt;
    }
  }
  if (!has_stuck_process || left_time > since_time + kStepEndSeconds) return std::nullopt;
  return since_time;
}

}  // namespace

bool IsShell(absl::string_view process_name) {
  constexpr auto kShells = std::to_array<absl::string_view>(
      {"bash", "csh", "dash", "fish", "ksh", "sh", "slurm_script", "tcsh", "zsh"});
  return std::ranges::count(kShells, process_name) > 0;
}

void AddStalls(const NodeParts& parts, v1::Run& run) {
  bool has_stall = false;
  for (const NodePart& each : parts) {
    has_stall |= each.part().progress().has_stalled_since_time();
    if (each.part().stacks_were_kept()) run.set_stacks_were_kept(true);
  }
  const auto is_measured = [](const v1::RunNode& node) {
    return node.status() != v1::NODE_STATUS_MISSING;
  };
  if (!has_stall || !run.has_progress() || !std::ranges::all_of(run.nodes(), is_measured)) return;
  const std::optional<double> time = StallTimeOfParts(parts);
  if (!time) return;
  run.mutable_progress()->set_stalled_since_time(*time);
  run.mutable_progress()->set_spins_in_stall(std::ranges::any_of(
      parts, [](const NodePart& each) { return each.part().progress().spins_in_stall(); }));
  run.mutable_progress()->set_gpus_spin_in_stall(std::ranges::any_of(
      parts, [](const NodePart& each) { return each.part().progress().gpus_spin_in_stall(); }));
}

bool EndedInOomKillAfter(const v1::Run& run, double time) {
  const double end_time = run.facts().start_time() + run.wall_seconds();
  return HasEnded(run.facts().state()) &&
         std::ranges::any_of(run.nodes(), [&](const v1::RunNode& node) {
           return node.first_oom_kill().kill_time() >
                  std::max(time + kStepEndSeconds, end_time - kStepEndSeconds);
         });
}

std::optional<Stall> FindStall(const v1::Run& run) {
  const v1::Progress& progress = run.progress();
  const v1::Facts& facts = run.facts();
  if (!progress.has_stalled_since_time() || facts.state() == v1::JOB_STATE_COMPLETED ||
      facts.state() == v1::JOB_STATE_SUSPENDED || !HasAllNodes(run) || HasMuchUntrackedWork(run))
    return std::nullopt;
  Stall stall{.time = progress.stalled_since_time()};
  // The wall time leaves out suspensions, so a stall that was only a suspension begins at this end.
  const double end_time = facts.start_time() + run.wall_seconds();
  if (end_time <= stall.time + 2) return std::nullopt;
  const double middle = (stall.time + end_time) / 2;
  stall.spins = progress.spins_in_stall();
  stall.gpus_spin = progress.gpus_spin_in_stall();
  // A stall outlasts a job's waking, in case that is only its reaction to being killed. An idle job
  // that has come back from a pause nearly as long may only be in another one.
  const double longest_pause = CpuPattern(run).value_or(ActivityPattern()).longest_pause_seconds;
  const bool has_woken = !HasEnded(facts.state()) && progress.last_cpu_time() > middle;
  if (!stall.spins && (has_woken || end_time - stall.time < 2 * longest_pause)) return std::nullopt;
  // An idle job that fails by itself has woken first, as after a long sleep.
  const bool has_failed = facts.state() == v1::JOB_STATE_FAILED && facts.exit_signal() == 0;
  if (!stall.spins && (has_failed || EndedInOomKillAfter(run, stall.time))) return std::nullopt;
  const bool still_writes = progress.last_write_time() > middle;
  // A job that has never done more than print a line now and then may be meant to run that way.
  const bool has_worked =
      stall.time - facts.start_time() >= ShortestRegularSeconds(run.wall_seconds());
  if (!stall.spins && (facts.request().interactive() || (still_writes && !has_worked)))
    return std::nullopt;
  // The job's last lines of output were too few to count on the nodes, but they were no heartbeat.
  if (!still_writes) stall.time = std::max(stall.time, progress.last_write_time());
  return stall;
}

}  // namespace jobtop
