#include "model/report/live_warnings.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/host_list.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/events.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/live_rules.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"
#include "model/report/node_health.h"
#include "model/report/stragglers.h"
#include "model/stall.h"
#include "model/timeline_digest.h"
#include "model/trends.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

using NodeHealths = std::vector<NodeHealth>;
using MaybeWarning = std::optional<LiveWarning>;

struct LiveEvidence {
  const LiveSnapshot& snapshot;
  const v1::Run& run;
  absl::string_view launcher;  // SchedulerTraits::mpi_launcher.
  NodeHealths nodes;           // Only the nodes that answer.
};

// The nodes that meet a condition, with their names in two forms.
struct AffectedNodes {
  AffectedNodes(const LiveEvidence& evidence, const std::function<bool(const NodeHealth&)>& holds) {
    std::vector<std::string> names;
    for (const NodeHealth& health : evidence.nodes) {
      if (!holds(health)) continue;
      nodes.push_back(health);
      names.push_back(health.node->name());
    }
    if (nodes.empty()) return;
    list = CompressHostList(names);
    if (evidence.run.nodes_size() > 1) where = " on " + BriefNodeList(names);
  }

  NodeHealths nodes;
  std::string list;   // "n[1-2]".
  std::string where;  // " on n[1-2]", or nothing in a job of one node.
};

void WarnOfSilentNodes(const LiveSnapshot& snapshot, std::vector<LiveWarning>& warnings) {
  std::map<std::string, std::vector<std::string>> nodes_of_problem;
  for (const auto& [node, silence] : snapshot.silences) {
    // In a list of everybody's jobs, nodes rightly refuse to show other users' figures.
    if (!silence.problem.empty() && !silence.is_refusal)
      nodes_of_problem[silence.problem].push_back(node);
  }
  for (auto& [problem, nodes] : nodes_of_problem) {
    SortNodeNames(nodes);
    warnings.push_back({.id = "unreachable",
                        .text = "no answer from " + BriefNodeList(nodes),
                        .explanation = absl::StrCat(
                            CompressHostList(nodes), ": ", problem,
                            ". This does not mean that the job has stopped. jobtop shows a node's "
                            "last figures for a minute, and keeps trying to reach it."),
                        .is_severe = true});
  }
}

// A card at its power limit is healthy, so it is only marked in its meter.
void WarnOfGpuProblems(const v1::Run& run, std::vector<LiveWarning>& warnings) {
  for (GpuProblem& problem : FindGpuProblems(run, GpuPeriod::kNow)) {
    if (problem.blame == GpuBlame::kNobody) continue;
    warnings.insert(problem.is_severe ? warnings.begin() : warnings.end(),
                    {.id = problem.id,
                     .text = std::move(problem.headline),
                     .explanation = std::move(problem.text),
                     .is_severe = problem.is_severe});
  }
}

MaybeWarning UnseenNodes(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, [](const NodeHealth& each) {
    return each.node->status() == v1::NODE_STATUS_MISSING;
  });
  if (affected.nodes.empty() || evidence.run.wall_seconds() < 5) return std::nullopt;
  return LiveWarning{.id = "no-figures",
                     .text = "no figures" + affected.where,
                     .explanation = absl::StrCat("The totals leave out ", affected.list, ": ",
                                                 affected.nodes[0].node->problem(), ".")};
}

MaybeWarning OomKills(const LiveEvidence& evidence) {
  const AffectedNodes affected(
      evidence, [](const NodeHealth& each) { return each.node->usage().oom_kills() > 0; });
  if (affected.nodes.empty()) return std::nullopt;
  return LiveWarning{
      .id = "oom-kill",
      .text = absl::StrCat(FormatCount(evidence.run.usage().oom_kills(), "process", "processes"),
                           " killed: out of memory", affected.where),
      .explanation =
          "The job reached its memory limit, and the system killed part of it. The rest is still "
          "running, but its results may be incomplete. Check its output, and run it again with "
          "more memory.",
      .is_severe = true};
}

MaybeWarning MemoryLimit(const LiveEvidence& evidence) {
  const v1::Facts& facts = evidence.run.facts();
  std::optional<double> seconds_left;
  if (facts.has_time_limit_seconds())
    seconds_left = facts.time_limit_seconds() - evidence.run.wall_seconds();
  std::optional<double> soonest;
  const AffectedNodes growing(evidence, [&](const NodeHealth& each) {
    if (!each.memory_share) return false;
    const std::optional<double> left = SecondsUntilOomKill(
        RecentGrowthOf(*each.node), each.node->allocation().memory_bytes(), seconds_left);
    if (!left) return false;
    soonest = std::min(*left, soonest.value_or(*left));
    return true;
  });
  if (soonest) {
    return LiveWarning{.id = "memory-limit",
                       .text = absl::StrCat("memory", growing.where, " reaches its limit in about ",
                                            RoughDuration(*soonest)),
                       .explanation =
                           "The job's memory use has been growing steadily. If that goes on, the "
                           "job will be killed before its time is up. Save its results if you can, "
                           "and ask for more memory next time.",
                       .is_severe = true};
  }
  const AffectedNodes full(evidence, &NodeHealth::is_nearly_full);
  if (full.nodes.empty()) return std::nullopt;
  const double share =
      std::ranges::max(full.nodes, {}, &NodeHealth::memory_share).memory_share.value_or(0);
  return LiveWarning{
      .id = "memory-limit",
      .text = absl::StrFormat("memory%s is at %.0f%% of its limit", full.where, 100 * share),
      .explanation =
          "If the job's memory use grows any further, the job may be killed. Ask for more memory "
          "next time. Files that the system keeps in memory (the page cache) are not counted."};
}

// The ranks of a group that are not alive.
struct AbsentRanks {
  explicit AbsentRanks(const v1::PooledRanks& alive) {
    uint32_t next = 0;
    for (int i = 0; i <= alive.firsts_size(); ++i) {
      const bool is_last = i == alive.firsts_size();
      const uint32_t end = is_last ? alive.group_size() : alive.firsts(i);
      if (end > next) {
        count += end - next;
        absl::StrAppend(&list, list.empty() ? "" : ",", next);
        if (end - 1 > next) absl::StrAppend(&list, "-", end - 1);
      }
      if (!is_last) next = alive.lasts(i) + 1;
    }
  }

  size_t count = 0;
  std::string list;  // "5-7,9".
};

// True if the node's processes outside the job may be ranks of the group. Ranks that were started
// over ssh are not in any node's census.
bool MayHideRanks(const NodeHealth& health, const std::string& group) {
  const v1::Untracked& untracked = health.node->untracked();
  if (!untracked.has_cpu_percent() && !untracked.has_ambiguous_cpu_percent()) return false;
  // The scheduler itself starts the ranks of a numbered step, so they are all inside the job.
  if (ParseUnsigned(group)) return false;
  // A launcher starts all of a node's ranks in the same way.
  return std::ranges::count(health.census->ranks(), group, &v1::LiveRanks::group) == 0;
}

MaybeWarning ExitedRanks(const LiveEvidence& evidence) {
  if (!evidence.snapshot.silences.empty() || !HasAllNodes(evidence.run)) return std::nullopt;
  for (const NodeHealth& health : evidence.nodes) {
    const bool is_uncounted =
        health.node->has_activity() && !evidence.snapshot.censuses.contains(health.node->name());
    if (is_uncounted || health.census->ranks_unsettled()) return std::nullopt;
  }
  for (const v1::PooledRanks& group : evidence.snapshot.live_ranks) {
    const auto [gone, list] = AbsentRanks(group);
    const auto may_hide = [&group](const NodeHealth& each) {
      return MayHideRanks(each, group.group());
    };
    if (gone == 0 || std::ranges::any_of(evidence.nodes, may_hide)) continue;
    const std::string which =
        list.size() > 16 ? absl::StrCat(gone, " ranks") : (gone == 1 ? "rank " : "ranks ") + list;
    return LiveWarning{
        .id = "exited-ranks",
        .text = absl::StrCat(which, " of ", group.group_size(), gone == 1 ? " has" : " have",
                             " exited"),
        .explanation =
            "Some processes (ranks) of the parallel program have ended while the others still run. "
            "If the others wait for them, the job will hang until its time is up, so look for an "
            "error in its output. The ranks that have ended: " +
            list};
  }
  return std::nullopt;
}

std::string WhatAStallLooksLike(const Stall& stall) {
  if (stall.gpus_spin)
    return "The job's GPUs are fully busy but draw almost no power, as they do when they wait for "
           "each other in NCCL. The job reads and writes next to nothing.";
  return absl::StrCat(
      stall.spins ? "The job's CPUs are busy, but only with waiting, as in a deadlock. "
                  : "The job uses next to no CPU time. ",
      "It reads and writes next to nothing, and its processes have stayed in the same calls.");
}

MaybeWarning Stalled(const LiveEvidence& evidence) {
  if (evidence.nodes.size() < static_cast<size_t>(evidence.run.nodes_size())) return std::nullopt;
  if (const std::optional<Stall> stall = FindStall(evidence.run)) {
    return LiveWarning{
        .id = "stalled",
        .text = absl::StrCat("no progress since ", BriefTime(stall->time, evidence.snapshot.time),
                             evidence.snapshot.list_title.empty() ? " (s shows where)" : ""),
        .explanation = absl::StrCat(WhatAStallLooksLike(*stall),
                                    " Its stacks, from 'jobtop stack' or the key s in its live "
                                    "view, show where it is stuck. Cancel the job if it has "
                                    "hung."),
        .is_severe = stall->spins};
  }
  const std::optional<double> since = StalledSince(evidence.run.timeline());
  if (!since) return std::nullopt;
  return LiveWarning{
      .id = "stalled",
      .text = "possibly stalled since " + BriefTime(*since, evidence.snapshot.time),
      .explanation =
          "The job read or wrote data regularly until then, and has not done so since. It may have "
          "hung even if its CPUs are busy, because MPI programs keep CPUs busy while they wait. "
          "Look at its stacks and its output, and cancel the job if it has hung."};
}

MaybeWarning StuckProcesses(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence,
                               [](const NodeHealth& each) { return each.census->stuck() > 0; });
  if (affected.nodes.empty()) return std::nullopt;
  uint64_t count = 0;
  for (const NodeHealth& health : affected.nodes) count += health.census->stuck();
  const std::string& channel = affected.nodes[0].census->stuck_wait_channel();
  return LiveWarning{
      .id = "blocked",
      .text = absl::StrCat(FormatCount(count, "process", "processes"), " stuck", affected.where,
                           channel.empty() ? "" : " (" + channel + ")"),
      .explanation =
          "A process has been waiting for the system for over 10 s (state D). The "
          "usual cause is a slow or failed file system, not your program. If this "
          "goes on, tell the cluster's administrators."};
}

MaybeWarning UntrackedRanks(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, [](const NodeHealth& each) {
    return AllUntrackedCpus(each.node->untracked()) >= 0.2;
  });
  if (affected.nodes.empty()) return std::nullopt;
  const v1::Untracked& untracked = evidence.run.untracked();
  const bool is_ambiguous = untracked.ambiguous_cpu_percent() > untracked.cpu_percent();
  return LiveWarning{
      .id = "untracked-ranks",
      .text = absl::StrCat("processes run outside the job", affected.where),
      .explanation = absl::StrCat(
          "The job's owner has busy processes on ", affected.list, " that belong to no job. ",
          is_ambiguous ? "They may come from this job or from the owner's other job there. " : "",
          "This happens when a program starts its ranks over ssh, and the scheduler can then "
          "neither count nor stop them. Start the program through the scheduler",
          evidence.launcher.empty() ? "" : ", for example with ", evidence.launcher, ".")};
}

MaybeWarning IdleNodes(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, &NodeHealth::is_idle);
  if (affected.nodes.empty()) return std::nullopt;
  if (affected.nodes.size() == static_cast<size_t>(evidence.run.nodes_size())) {
    return LiveWarning{
        .id = "idle-nodes",
        .text = "the job is idle",
        .explanation =
            "The job is using almost no CPU time, and is reading and writing almost nothing. It "
            "may be waiting for input, or may have hung. If this goes on, look at its output."};
  }
  return LiveWarning{.id = "idle-nodes",
                     .text = absl::StrCat(FormatCount(affected.nodes.size(), "idle node"),
                                          affected.list.size() > 20 ? "" : ": " + affected.list),
                     .explanation = absl::StrCat(
                         "The job is doing nothing on ", affected.list,
                         ". A job's script runs only on its first node. To use the others, start "
                         "an MPI program with mpirun",
                         evidence.launcher.empty() ? "" : " or ", evidence.launcher,
                         ". Otherwise ask for one node.")};
}

// A GPU that pauses between two phases is no cause for a warning. So it must either have been idle
// all along, or for as long as an event takes.
MaybeWarning IdleGpus(const LiveEvidence& evidence) {
  constexpr double kStartingSeconds = 120;
  const v1::Run& run = evidence.run;
  const v1::Event* event = LastingEvent(run, v1::EVENT_KIND_IDLE_GPUS);
  const auto never_worked = [&run](const v1::Gpu& gpu) {
    const std::optional<GpuUse> use = UseOfGpu(gpu, run.wall_seconds());
    return run.wall_seconds() >= kStartingSeconds && use && use->is_idle() && !IsBusyNow(gpu);
  };
  const uint64_t count =
      std::max<uint64_t>(event == nullptr ? 0 : event->count(),
                         std::ranges::count_if(run.equipment().gpus(), never_worked));
  if (count == 0) return std::nullopt;
  return LiveWarning{
      .id = "idle-gpus",
      .text = FormatCount(count, "idle GPU"),
      .explanation =
          "The job holds GPUs that it does not use, and others may be waiting for them. Check that "
          "the program was built for GPUs, and is told to use them all. Otherwise ask for fewer."};
}

MaybeWarning BadPinning(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, [](const NodeHealth& each) {
    return each.census->crowded_threads() > 0 &&
           each.census->crowded_cpus() < each.node->allocation().cpus() && each.cpu_share < 0.9;
  });
  if (affected.nodes.empty()) return std::nullopt;
  const v1::ProcessCensus& census = *affected.nodes[0].census;
  return LiveWarning{
      .id = "bad-pinning",
      .text = absl::StrCat(census.crowded_threads(), " busy threads pinned to ",
                           FormatCount(census.crowded_cpus(), "CPU"), affected.where),
      .explanation = absl::StrCat(
          "These threads are tied to too few CPUs, so they take turns while the job's other CPUs "
          "are free. Give each task as many CPUs as it has threads, and check the binding options "
          "of ",
          evidence.launcher, evidence.launcher.empty() ? "" : ", ",
          "mpirun and OpenMP. The key H in its live view shows where each thread may run.")};
}

MaybeWarning Oversubscribed(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, &NodeHealth::is_overloaded);
  if (affected.nodes.empty()) return std::nullopt;
  const NodeHealth& first = affected.nodes[0];
  const double threads =
      std::max<double>(first.census->busy_threads(), std::ceil(first.busy_cpus.value_or(0)));
  return LiveWarning{
      .id = "oversubscribed",
      .text = absl::StrFormat("%.0f busy threads for %s%s", threads,
                              FormatCount(first.node->allocation().cpus(), "CPU"), affected.where),
      .explanation =
          "The job runs more threads or processes than it has CPUs, so they slow each other down. "
          "Start fewer, with the program's own option or OMP_NUM_THREADS, or ask for more CPUs."};
}

MaybeWarning Straggler(const LiveEvidence& evidence) {
  // A list of jobs has no processes.
  return evidence.snapshot.list_title.empty() ? FindStraggler(evidence.snapshot) : std::nullopt;
}

MaybeWarning Swapping(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, [](const NodeHealth& each) {
    const v1::Activity& now = each.node->activity();
    return now.swap_bytes() > std::max(16 * kMiB, now.memory_used_bytes() / 50);
  });
  if (affected.nodes.empty()) return std::nullopt;
  return LiveWarning{
      .id = "swapping",
      .text = absl::StrCat(FormatSize(static_cast<double>(evidence.run.activity().swap_bytes())),
                           " swapped out", affected.where),
      .explanation =
          "Part of the job's memory has been moved to disk, which is thousands of times slower. "
          "Ask for more memory next time."};
}

MaybeWarning Throttled(const LiveEvidence& evidence) {
  const AffectedNodes affected(evidence, [](const NodeHealth& each) {
    return each.node->activity().cpu_throttled_percent() >= 10;
  });
  if (affected.nodes.empty()) return std::nullopt;
  return LiveWarning{.id = "throttled",
                     .text = "CPU throttled" + affected.where,
                     .explanation =
                         "The job tries to use more CPUs than it was given, so the system keeps "
                         "pausing it. Start fewer threads, or ask for more CPUs."};
}

}  // namespace

std::vector<LiveWarning> FindWarnings(const LiveSnapshot& snapshot,
                                      const SchedulerTraits& scheduler) {
  std::vector<LiveWarning> warnings;
  WarnOfSilentNodes(snapshot, warnings);
  if (!snapshot.list_title.empty() || snapshot.report.runs.empty()) return warnings;
  AddWarningsOfRun(snapshot, snapshot.report.runs.front().run, HealthOfNodes(snapshot), scheduler,
                   warnings);
  return warnings;
}

void AddWarningsOfRun(const LiveSnapshot& snapshot, const v1::Run& run,
                      std::vector<NodeHealth> nodes, const SchedulerTraits& scheduler,
                      std::vector<LiveWarning>& warnings) {
  if (run.facts().state() != v1::JOB_STATE_RUNNING) return;
  std::erase_if(nodes, [](const NodeHealth& each) { return each.silence != nullptr; });
  const LiveEvidence evidence{.snapshot = snapshot,
                              .run = run,
                              .launcher = scheduler.mpi_launcher,
                              .nodes = std::move(nodes)};
  for (const auto rule :
       {OomKills, MemoryLimit, ExitedRanks, Stalled, StuckProcesses, UnseenNodes, UntrackedRanks,
        IdleNodes, IdleGpus, BadPinning, Oversubscribed, Straggler, Swapping, Throttled}) {
    if (MaybeWarning warning = rule(evidence)) warnings.push_back(*std::move(warning));
  }
  if (!run.equipment().gpus().empty()) WarnOfGpuProblems(run, warnings);
}

}  // namespace jobtop
