// Rules about how a job uses its CPUs, such as crowded threads, uneven nodes and idle time.
#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/rules.h"
#include "model/gpu_use.h"
#include "model/progress.h"
#include "model/timeline.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

bool IsOversubscribed(const NodeUse& use) {
  return use.threads.busy_threads > std::max(kMargin * use.cpus, use.cpus + 0.9);
}

MaybeFinding BadPinning(const Evidence& evidence) {
  const absl::string_view launcher = evidence.settings.scheduler.mpi_launcher;
  for (const NodeUse& use : evidence.nodes) {
    const double threads = use.threads.crowded_threads;
    const double cpus = use.threads.crowded_cpus;
    if (use.cpus < 2 || threads - cpus < 0.6 || use.busy_cpus > 0.75 * use.cpus ||
        cpus > 0.75 * use.cpus)
      continue;
    return Finding{
        .text = absl::StrFormat(
            "On %s, %.0f busy threads were pinned to only %.0f of the job's %.0f CPUs, so they had "
            "to take turns. Check the CPU binding options of %s%smpirun, taskset or OpenMP.",
            use.node->name(), threads, std::max(cpus, 1.0), use.cpus, launcher,
            launcher.empty() ? "" : ", "),
        .saving = 1 - evidence.core_efficiency(),
        .explains = {.idle_cpus = true},
        .bad_practice = "threads were pinned to too few CPUs"};
  }
  return std::nullopt;
}

// Returns how many processes did a real share of the job's work, on an average node.
double WorkingProcesses(const Evidence& evidence) {
  double count = 0;
  for (const v1::Command& command : evidence.run.commands()) {
    if (command.cpu_seconds() >= 0.02 * evidence.run.usage().cpu_seconds())
      count += static_cast<double>(command.count());
  }
  return count / static_cast<double>(evidence.nodes.size());
}

MaybeFinding Oversubscribed(const Evidence& evidence) {
  const auto found = std::ranges::find_if(evidence.nodes, IsOversubscribed);
  if (found == evidence.nodes.end() || BadPinning(evidence)) return std::nullopt;
  const double busy = found->threads.busy_threads;
  const double processes = WorkingProcesses(evidence);
  // If far more processes worked than threads were busy, the processes ran one after another, and
  // each may have had several threads.
  const bool are_threads = processes < 0.75 * busy;
  const char* what = processes <= 2 * busy ? "processes" : "processes or threads";
  if (are_threads) what = "threads";
  Finding finding{
      .text = absl::StrFormat("On %s, %.0f busy %s shared %s, and slowed each other down. Run no "
                              "more %s at once than the job has CPUs, or ask for more CPUs.",
                              found->node->name(), busy, what,
                              FormatCount(WholeNumber(found->cpus), "CPU"), what),
      .saving = 0.3,
      .explains = {.idle_cpus = true},
      .bad_practice = absl::StrCat("the job ran more ", what, " than it had CPUs")};
  finding.change.set_match_threads(are_threads);
  return finding;
}

MaybeFinding Imbalance(const Evidence& evidence) {
  std::vector<NodeUse> working;
  std::ranges::remove_copy_if(evidence.nodes, std::back_inserter(working), &NodeUse::is_idle);
  if (working.size() < 2 || !evidence.shares_known) return std::nullopt;
  const auto load = [](const NodeUse& use) { return use.busy_cores() / use.cores; };
  double mean = 0;
  for (const NodeUse& use : working) mean += load(use) / static_cast<double>(working.size());
  const auto [least, most] = std::ranges::minmax(working, {}, load);
  if (load(most) < 0.3 || mean > 0.8 * load(most)) return std::nullopt;
  return Finding{.text = absl::StrFormat(
                     "The work was spread unevenly: the job's cores were %.0f%% busy on %s, but "
                     "%.0f%% on %s. Give each node the same amount of work, or use fewer nodes.",
                     100 * load(most), most.node->name(), 100 * load(least), least.node->name()),
                 .saving = load(most) - mean};
}

MaybeFinding IoBound(const Evidence& evidence) {
  double waiting = 0;
  for (const NodeUse& use : evidence.nodes) {
    // Pressure stall information misses waits for network file systems, but processes in state D
    // show them.
    const double blocked = use.threads.blocked;
    waiting += std::max(use.node->usage().io_wait_seconds() / evidence.wall_seconds,
                        blocked / std::max(blocked + use.busy_cpus, 1.0));
  }
  waiting = std::min(waiting / static_cast<double>(evidence.nodes.size()), 1.0);
  if (waiting < 0.3 || evidence.core_efficiency() >= evidence.settings.cpu_efficiency)
    return std::nullopt;
  return Finding{.text = absl::StrFormat(
                     "The job waited for disks or file servers about %.0f%% of the time. Read and "
                     "write in larger pieces, use fewer files, or work on the node's local disk.",
                     100 * waiting),
                 .saving = waiting * (1 - evidence.core_efficiency()),
                 .explains = {.idle_cpus = true}};
}

MaybeFinding ManyShortProcesses(const Evidence& evidence) {
  const auto& commands = evidence.run.commands();
  const auto most = std::ranges::max_element(commands, {}, &v1::Command::count);
  if (most == commands.end()) return std::nullopt;
  const auto count = static_cast<double>(most->count());
  if (count < 1000 ||
      count < 10 * evidence.wall_seconds * static_cast<double>(evidence.nodes.size()) ||
      most->cpu_seconds() > 0.05 * count) {
    return std::nullopt;
  }
  return Finding{.text = absl::StrFormat(
                     "The job started %s %d times, for only %.1f ms each. Most of that time goes "
                     "into starting the program, so give each call more work to do.",
                     most->name(), most->count(), 1000 * most->cpu_seconds() / count),
                 .saving = 0.2};
}

// Returns the seconds at the end of the run in which CPU use was under a tenth of its mean, and
// little was written.
double IdleTailSeconds(const Evidence& evidence) {
  const v1::Timeline& timeline = evidence.run.timeline();
  const std::vector<TimelinePoint> cpu = PointsOf(timeline, v1::QUANTITY_CPU);
  const std::vector<TimelinePoint> writes = PointsOf(timeline, v1::QUANTITY_WRITE);
  const double quiet = 0.1 * evidence.Sum(&NodeUse::busy_cpus);
  double seconds = 0;
  for (size_t i = cpu.size(); i-- > 0 && cpu[i].mean < quiet;) {
    if (i < writes.size() && writes[i].mean > kMiB) break;
    seconds += cpu[i].seconds;
  }
  return seconds;
}

MaybeFinding IdleTail(const Evidence& evidence) {
  const double seconds = IdleTailSeconds(evidence);
  if (evidence.facts.request().interactive() || HasWorkingGpu(evidence.run.equipment()) ||
      evidence.Sum(&NodeUse::busy_cpus) < 5 * kIdleCpus ||
      seconds <
          std::max(evidence.wall_seconds / 5, evidence.settings.min_time_saving_seconds / 3)) {
    return std::nullopt;
  }
  return Finding{.text = absl::StrCat(
                     "The job was nearly idle for its last ", FormatDuration(seconds),
                     ". Make it end when its work is done, or run its last step as a smaller job."),
                 .saving = seconds / evidence.wall_seconds,
                 .explains = {.long_run = true}};
}

MaybeFinding IdleSession(const Evidence& evidence) {
  if (!evidence.facts.request().interactive() || HasWorkingGpu(evidence.run.equipment()))
    return std::nullopt;
  double seconds = evidence.wall_seconds;
  for (const TimelinePoint& point : PointsOf(evidence.run.timeline(), v1::QUANTITY_CPU)) {
    if (point.mean >= kIdleCpus) seconds -= point.seconds;
  }
  if (seconds < std::max(evidence.wall_seconds / 2, evidence.settings.min_time_saving_seconds))
    return std::nullopt;
  return Finding{.text = absl::StrCat("The session sat idle for ", FormatDuration(seconds),
                                      " of its ", FormatDuration(evidence.wall_seconds),
                                      ". End it when you leave, and run long work as a batch job."),
                 .saving = seconds / evidence.wall_seconds};
}

// An accounting record cannot tell idle nodes from ranks that the scheduler did not see, so this
// finding names both.
MaybeFinding UnaccountedRanks(const Evidence& evidence) {
  const double busy = evidence.Sum(&NodeUse::busy_cpus);
  const bool fits_first_node =
      evidence.nodes.size() > 1 && busy <= 1.02 * evidence.Max(&NodeUse::cpus);
  const bool is_silent = evidence.settings.scheduler.can_miss_all_ranks &&
                         evidence.Sum(&NodeUse::cpus) > 1 && busy < kIdleCpus;
  if (!fits_first_node && !is_silent) return std::nullopt;
  return Finding{
      .text = absl::StrCat(
          "The job used no more CPU time than its first node could give. Either its other CPUs "
          "were idle, or its ranks ran where the scheduler could not count them. ",
          evidence.settings.scheduler.launch_advice),
      .saving = 2,
      .explains = {.idle_cpus = true}};
}

MaybeFinding UntrackedRanks(const Evidence& evidence) {
  if (evidence.run.from_accounting()) return UnaccountedRanks(evidence);
  if (!HasUntrackedWork(evidence.run)) return std::nullopt;
  const v1::Untracked& untracked = evidence.run.untracked();
  const bool is_ambiguous = untracked.ambiguous_cpu_seconds() > untracked.cpu_seconds();
  return Finding{.text = absl::StrCat("You used ", FormatDuration(AllUntrackedSeconds(untracked)),
                                      " of CPU time on the job's nodes, but outside any job",
                                      is_ambiguous ? ", perhaps for another job of yours" : "",
                                      ". The scheduler can neither count nor stop such work. ",
                                      evidence.Sum(&NodeUse::cpus) > 1
                                          ? evidence.settings.scheduler.launch_advice
                                          : "If that is other work, give it a job of its own."),
                 .saving = 2,
                 .explains = {.idle_cpus = true}};
}

}  // namespace

std::span<const BehaviourRule> BehaviourRules() {
  static constexpr auto kRules =
      std::to_array<BehaviourRule>({{"untracked-ranks", UntrackedRanks},
                                    {"bad-pinning", BadPinning},
                                    {"oversubscribed", Oversubscribed},
                                    {"imbalance", Imbalance},
                                    {"io-bound", IoBound},
                                    {"many-short-processes", ManyShortProcesses},
                                    {"idle-tail", IdleTail},
                                    {"idle-session", IdleSession}});
  return kRules;
}

}  // namespace jobtop
