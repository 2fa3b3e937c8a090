#include "model/advice/request_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/queue_limits.h"
#include "model/advice/request_layout.h"
#include "model/advice/rounding.h"
#include "model/advice/smaller_trial.h"
#include "model/advice/waiting_rules.h"
#include "model/ending.h"
#include "model/gpu_use.h"
#include "model/request_forms.h"
#include "model/timeline_digest.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Fewer CPUs may lengthen a run by at most kMostSlowdown, and are suggested only if the job keeps
// at most kLargestKeptShare of them.
constexpr double kMostSlowdown = 0.1;
constexpr double kLargestKeptShare = 0.75;
// A job that used this share of a limit came close enough to be offered a higher one.
constexpr double kNearMemoryLimit = 0.95;
constexpr double kNearTimeLimit = 0.9;

double RoundMemory(double bytes) {
  if (bytes > 0 && std::fmod(bytes, kGiB) == 0) return bytes;
  return std::max<double>(RoundUp(bytes, bytes > 2 * kGiB ? kGiB : 50 * kMiB), 100 * kMiB);
}

double RoundTime(double seconds) {
  return RoundUp(seconds, seconds <= 3600 ? 300 : (seconds <= 6 * 3600 ? 900 : 3600));
}

// Estimates how much longer the run would take on `cpus` CPUs. To be safe, it assumes that the work
// of each load was done at that load's peak.
double ExtraSeconds(const std::vector<CpuLoad>& loads, double cpu_seconds, double wall_seconds,
                    double cpus) {
  double extra = 0;
  for (const CpuLoad& load : loads) {
    if (load.cpus > cpus) extra += load.cpu_seconds / cpus - load.cpu_seconds / load.cpus;
  }
  return std::max(extra, cpu_seconds / cpus - wall_seconds);
}

// Returns the request that the job had.
ResourceRequest HeldBy(const Evidence& evidence) {
  const v1::Facts& facts = evidence.facts;
  const auto nodes = static_cast<uint32_t>(std::max(
      {evidence.run.nodes_size(), facts.hosts_size(), static_cast<int>(evidence.nodes.size()), 1}));
  const v1::JobRequest& request = facts.request();
  const bool has_unusable_cpus =
      request.has_usable_cpus() &&
      (request.has_threads_per_core() || request.memory_form() == v1::MEMORY_FORM_PER_CPU);
  const uint32_t cpus = has_unusable_cpus ? request.usable_cpus() : facts.allocation().cpus();
  ResourceRequest held{
      .nodes = nodes,
      .cpus_per_node = std::max(DivideUp(cpus, nodes), 1U),
      .whole_nodes = evidence.has_whole_nodes(),
      .memory_bytes = static_cast<double>(facts.allocation().memory_bytes()) / nodes,
      .seconds = facts.time_limit_seconds()};
  if (evidence.nodes.empty()) return held;
  held.cpus_per_node = DivideUp(evidence.Max(&NodeUse::usable_cpus), 1);
  held.memory_bytes = evidence.Max(&NodeUse::memory_bytes);
  return held;
}

// Starts from the request that the job had, and changes the nodes, the CPUs, the memory and the
// time in that order, because each depends on those before it.
class Planner {
 public:
  Planner(const Evidence& evidence, Explained explained)
      : evidence_(evidence),
        limits_(evidence.facts.limits()),
        has_evidence_(!evidence.nodes.empty() && evidence.is_long_enough()),
        may_shrink_(has_evidence_ && evidence.ended_well()),
        all_work_is_tracked_(!HasUntrackedWork(evidence.run)),
        plan_{.explained = explained} {}

  RequestPlan Plan() {
    plan_.suggested = plan_.held = HeldBy(evidence_);
    // A job that still runs may yet need all its memory.
    const double used = evidence_.Max(&NodeUse::amount_bytes);
    plan_.least_memory_bytes = may_shrink_ && all_work_is_tracked_
                                   ? Capped(used, plan_.held.memory_bytes)
                                   : plan_.held.memory_bytes;
    if (plan_.least_memory_bytes < plan_.held.memory_bytes)
      plan_.suggested.java_heap_bytes = evidence_.Max(&NodeUse::java_heap_bytes);
    const bool goes_well =
        has_evidence_ && evidence_.is_running() && evidence_.run.usage().oom_kills() == 0;
    if (has_evidence_ && all_work_is_tracked_ && !plan_.explained.idle_cpus)
      plan_.waiting = FindWaitingCause(evidence_);
    if ((may_shrink_ || goes_well) && evidence_.shares_known && all_work_is_tracked_) {
      if (evidence_.IsEnabled("idle-nodes") && !evidence_.run.from_accounting()) DropIdleNodes();
      if (evidence_.IsEnabled("fewer-cpus") && !plan_.explained.idle_cpus) DropIdleCpus();
      MakeRoomForTrial();
    }
    plan_.least_memory_bytes = std::max(
        plan_.least_memory_bytes, LeastMemory(evidence_.facts, plan_.held, plan_.suggested.nodes));
    PlanMemory();
    if (plan_.held.seconds > 0 && !evidence_.facts.request().interactive()) PlanTime();
    return plan_;
  }

 private:
  void DropIdleNodes() {
    const auto idle =
        static_cast<uint32_t>(std::ranges::count_if(evidence_.nodes, &NodeUse::is_idle));
    const uint32_t kept =
        std::max(plan_.held.nodes - idle,
                 FewestNodes(evidence_.facts, plan_.held, evidence_.settings.scheduler));
    if (kept >= plan_.held.nodes) return;
    // If the job asked for a total number of GPUs, the busy nodes may have had more than an equal
    // share of them.
    const v1::Facts& facts = evidence_.facts;
    if (FindOption(facts.request(), "gpus") && !plan_.held.whole_nodes &&
        (!HasEvenGpus(facts) || GpuUses(evidence_.run).empty() ||
         WorkingGpuCount() > int64_t{HeldGpusPerNode(facts)} * kept))
      return;
    plan_.idle_nodes = plan_.held.nodes - kept;
    plan_.suggested.nodes = kept;
  }

  double AllowedExtraSeconds() const {
    const double wall = evidence_.wall_seconds;
    const double room = plan_.held.seconds > 0 ? kNearTimeLimit * plan_.held.seconds - wall : wall;
    return std::clamp(room, 0.0, kMostSlowdown * wall);
  }

  // Stops at the first node that would take more than `enough_seconds` longer.
  double ExtraOnNodes(double cores, double enough_seconds) const {
    double extra = 0;
    for (const NodeUse& use : evidence_.nodes) {
      if (extra > enough_seconds) break;
      extra = std::max(extra,
                       ExtraSeconds(CpuLoadsOf(*use.node), use.busy_cpus * evidence_.wall_seconds,
                                    evidence_.wall_seconds, cores));
    }
    return extra;
  }

  // Returns the CPUs to ask for on each node in order to get `cores` cores. Sibling threads go with
  // their core.
  uint32_t CpusFor(uint32_t cores) const {
    const v1::Facts& facts = evidence_.facts;
    const double threads = evidence_.Sum(&NodeUse::usable_cpus) / evidence_.Sum(&NodeUse::cores);
    uint32_t cpus = std::max(cores == 1 ? 1 : DivideUp(cores * threads, 1),
                             DivideUp(limits_.min_cpus(), plan_.suggested.nodes));
    if (const auto most = static_cast<double>(limits_.max_memory_per_cpu_bytes()); most > 0) {
      const double least = LeastMemory(facts, plan_.held, plan_.suggested.nodes);
      cpus = std::max(cpus, DivideUp(RoundMemory(std::max(plan_.least_memory_bytes, least)), most));
    }
    // Slurm rounds a request up to whole cores, and gives --mem-per-cpu for the added CPUs too.
    const bool is_per_cpu = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU;
    uint64_t step = is_per_cpu && evidence_.settings.scheduler.rounds_cpus_up_to_cores
                        ? ThreadsPerCore(evidence_)
                        : CpusOfTask(evidence_);
    if (facts.request().has_cpus_per_gpu())
      step = std::lcm(step, std::max(AskedGpusPerNode(facts, evidence_.settings.scheduler), 1U) *
                                CpusOfTask(evidence_));
    // Every task gets the same number of CPUs. A job with GPUs keeps all its tasks, because they
    // can determine how many GPUs it gets and uses. A job that ran all its tasks keeps them too.
    const uint64_t of_tasks = uint64_t{TasksPerNode(evidence_)} * CpusOfTask(evidence_);
    if (cpus > of_tasks || AskedGpusPerNode(facts, evidence_.settings.scheduler) > 0 ||
        RanAllItsTasks())
      step = std::lcm(step, of_tasks);
    return WholeNumber<uint32_t>(RoundUp(cpus, static_cast<double>(step)));
  }

  // True if the job seems to have run a process in each of its tasks. Each task may then have work
  // of its own, chosen by its number, that no other task would do.
  bool RanAllItsTasks() const {
    const v1::Run& run = evidence_.run;
    const auto is_long_step = [&](const v1::Step& step) {
      return ParseUnsigned(step.name()) &&
             (!step.has_end_time() ||
              step.end_time() - step.start_time() > run.wall_seconds() / 10);
    };
    const auto ran_in_each = [this](const v1::Command& command) {
      return command.count() >= evidence_.facts.request().tasks();
    };
    return std::ranges::any_of(run.steps(), is_long_step) &&
           std::ranges::any_of(run.commands(), ran_in_each);
  }

  int64_t WorkingGpuCount() const {
    return std::ranges::count_if(GpuUses(evidence_.run), std::not_fn(&GpuUse::is_idle));
  }

  // True if the job would keep all the GPUs that it works with after asking for fewer CPUs.
  bool KeepsItsGpus() const {
    const v1::Facts& facts = evidence_.facts;
    const bool follows_gpus = facts.request().has_cpus_per_gpu() ||
                              facts.request().memory_form() == v1::MEMORY_FORM_PER_GPU;
    if (follows_gpus && !HasEvenGpus(facts)) return false;
    // Slurm 22.05 starts a job with both of these options only on whole nodes.
    if (plan_.held.whole_nodes && facts.request().has_cpus_per_gpu() &&
        facts.request().has_threads_per_core())
      return false;
    // Fewer nodes have fewer GPUs.
    if (limits_.whole_nodes()) return facts.gpu_count() == 0;
    return !facts.request().exclusive() ||
           WorkingGpuCount() <= int64_t{AskedGpusPerNode(facts, evidence_.settings.scheduler)} *
                                    plan_.suggested.nodes;
  }

  void DropIdleCpus() {
    const bool all_nodes_idle = std::ranges::all_of(evidence_.nodes, &NodeUse::is_idle);
    double busy = 0;
    double held_cores = 0;
    for (const NodeUse& use : evidence_.nodes) {
      busy += use.busy_cores();
      if (!use.is_idle() || all_nodes_idle) held_cores += use.cores;
    }
    if (busy >= evidence_.settings.cpu_efficiency * held_cores || !KeepsItsGpus()) return;
    if (limits_.whole_nodes()) return MergeNodes();
    const double most_cores = evidence_.Max(&NodeUse::cores);
    // A script's own commands add a little CPU time to a serial program, which must not count as a
    // second core.
    const uint32_t fewest = DivideUp(
        std::max(evidence_.Max(&NodeUse::busy_cpus) - 0.1, evidence_.Max(&NodeUse::fewest_cores)),
        1);
    for (uint32_t cores = fewest; cores < most_cores; ++cores) {
      const double extra = ExtraOnNodes(cores, AllowedExtraSeconds());
      if (extra > AllowedExtraSeconds()) continue;
      const bool fills_memory =
          plan_.held.whole_nodes &&
          plan_.least_memory_bytes > kLargestKeptShare * evidence_.Max(&NodeUse::node_memory_bytes);
      if (fills_memory || CpusFor(cores) > kLargestKeptShare * plan_.held.cpus_per_node) return;
      plan_.suggested.cpus_per_node = CpusFor(cores);
      plan_.suggested.whole_nodes = false;
      plan_.fewer_cpus = true;
      extra_seconds_ = extra;
      return;
    }
  }

  // Moves the work onto fewer nodes. In a queue that gives only whole nodes, nothing else saves
  // anything.
  void MergeNodes() {
    if (!may_shrink_) return;
    const double cores = evidence_.Max(&NodeUse::cores);
    const uint32_t tasks = TasksPerNode(evidence_) * plan_.held.nodes;
    for (uint32_t nodes = FewestNodes(evidence_.facts, plan_.held, evidence_.settings.scheduler);
         nodes <= kLargestKeptShare * plan_.suggested.nodes; ++nodes) {
      const double extra =
          ExtraSeconds(CpuLoadsOf(evidence_.run.timeline()), evidence_.run.usage().cpu_seconds(),
                       evidence_.wall_seconds, nodes * cores);
      const double memory =
          evidence_.Max(&NodeUse::amount_bytes) * DivideUp(plan_.suggested.nodes, nodes);
      const double most_memory =
          Capped(MostMemory(evidence_.facts, plan_.held, nodes, plan_.held.cpus_per_node),
                 evidence_.Max(&NodeUse::node_memory_bytes));
      if (extra > AllowedExtraSeconds() || memory > most_memory ||
          tasks > nodes * plan_.held.cpus_per_node)
        continue;
      plan_.suggested.nodes = nodes;
      plan_.least_memory_bytes = memory;
      plan_.fewer_cpus = true;
      extra_seconds_ = extra;
      return;
    }
  }

  // A job that gets other advice on its shape should follow that first.
  void MakeRoomForTrial() {
    if (!plan_.waiting || plan_.waiting->kind == WaitingCause::Kind::kUnevenRanks ||
        !evidence_.IsEnabled(RuleIdOf(plan_.waiting->kind)) ||
        !plan_.suggested.HasShapeOf(plan_.held))
      return;
    std::optional<SmallerTrial> trial = PlanSmallerTrial(evidence_, *plan_.waiting, plan_.held);
    if (!trial) return;
    const double extra = trial->slowdown * evidence_.wall_seconds;
    const double needed = RoundTime(kMargin * (evidence_.wall_seconds + extra));
    if (may_shrink_ && plan_.held.seconds > 0 &&
        evidence_.wall_seconds + extra > kNearTimeLimit * plan_.held.seconds) {
      if (needed > MostSeconds(evidence_.facts, plan_.held)) return;
      trial->seconds = needed;
    }
    extra_seconds_ = extra;
    plan_.least_memory_bytes =
        Capped(trial->memory_factor * plan_.least_memory_bytes, plan_.held.memory_bytes);
    plan_.trial = trial;
  }

  void PlanMemory() {
    const double held = plan_.held.memory_bytes;
    const double need = evidence_.Max(&NodeUse::need_bytes);
    const auto suggest = [this](double bytes) {
      plan_.suggested.memory_bytes = std::min(RoundMemory(bytes), MostMemoryFor(evidence_, plan_));
    };
    const bool was_killed = HadOomKill(evidence_.run);
    // Page cache fills any limit, so a peak that may include it does not show a need for more.
    const bool may_be_cache = evidence_.run.from_accounting() &&
                              evidence_.facts.accounted_includes_cache() &&
                              !evidence_.facts.request().memory_is_virtual();
    const bool came_close =
        has_evidence_ && !may_be_cache &&
        std::ranges::any_of(evidence_.nodes, [](const NodeUse& use) {
          return use.unreclaimable_bytes() >= kNearMemoryLimit * use.memory_bytes;
        });
    if (held <= 0) return;
    if (plan_.least_memory_bytes > held) return suggest(plan_.least_memory_bytes);
    if ((was_killed || came_close) && evidence_.IsEnabled("more-memory")) {
      suggest(was_killed ? 2 * held : kMargin * std::max(need, held * kNearMemoryLimit));
      plan_.suggested.memory_bytes =
          std::max(plan_.suggested.memory_bytes, Capped(held, MostMemoryFor(evidence_, plan_)));
      return;
    }
    const double least = RoundMemory(plan_.least_memory_bytes);
    const bool is_too_much =
        may_shrink_ && evidence_.IsEnabled("less-memory") && !plan_.suggested.whole_nodes &&
        held > evidence_.DefaultMemory(plan_.held.cpus_per_node) &&
        need < evidence_.settings.memory_efficiency * held &&
        held - least >= static_cast<double>(evidence_.settings.min_memory_saving_bytes);
    // A job that gives up CPUs can lose memory with them, unless it asked for memory by the node.
    const bool follows_cpus =
        plan_.suggested.cpus_per_node < plan_.held.cpus_per_node &&
        (plan_.held.whole_nodes || MayFollowCpus(evidence_.facts.request().memory_form()));
    if (is_too_much || follows_cpus) suggest(plan_.least_memory_bytes);
  }

  void PlanTime() {
    const double held = plan_.held.seconds;
    const double wall = evidence_.wall_seconds;
    const double needed = RoundTime(kMargin * (wall + extra_seconds_));
    const bool timed_out = evidence_.facts.state() == v1::JOB_STATE_TIMEOUT;
    if (timed_out || (may_shrink_ && wall > kNearTimeLimit * held)) {
      if (plan_.explained.long_run || !evidence_.IsEnabled("longer-time")) return;
      plan_.suggested.seconds =
          std::clamp(timed_out ? 2 * held : needed, held, MostSeconds(evidence_.facts, plan_.held));
    } else if (may_shrink_ && evidence_.IsEnabled("shorter-time") &&
               wall < evidence_.settings.time_efficiency * held &&
               held - needed >= evidence_.settings.min_time_saving_seconds) {
      plan_.suggested.seconds = needed;
    }
  }

  const Evidence& evidence_;
  const v1::QueueLimits& limits_;
  const bool has_evidence_;  // Every node was measured, and for long enough.
  const bool may_shrink_;    // The job also ended well.
  const bool all_work_is_tracked_;
  RequestPlan plan_;
  double extra_seconds_ = 0;  // How much longer the run would take with fewer CPUs.
};

}  // namespace

RequestPlan PlanRequest(const Evidence& evidence, Explained explained) {
  return Planner(evidence, explained).Plan();
}

}  // namespace jobtop
