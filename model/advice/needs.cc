#include "model/advice/needs.h"

#include <cmath>
#include <numeric>

#include "common/units.h"
#include "common/whole_number.h"
#include "model/advice/allowed.h"
#include "model/ending.h"
#include "model/equipment.h"
#include "model/request_forms.h"
#include "model/timeline.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Fewer CPUs must not make a job slower than this, and must save at least a quarter of them.
constexpr double kMostSlowdown = 0.1;
constexpr double kLargestKeptShare = 0.75;
constexpr double kNearMemoryLimit = 0.95;
constexpr double kNearTimeLimit = 0.9;

double RoundUp(double value, double step) { return std::ceil(value / step) * step; }
uint32_t DivideUp(double a, double b) { return WholeNumber<uint32_t>(std::ceil(a / b)); }

double RoundMemory(double bytes) {
  if (bytes > 0 && std::fmod(bytes, kGiB) == 0) return bytes;
  return std::max<double>(RoundUp(bytes, bytes > 2 * kGiB ? kGiB : 50 * kMiB), 100 * kMiB);
}

double RoundTime(double seconds) {
  return RoundUp(seconds, seconds <= 3600 ? 300 : (seconds <= 6 * 3600 ? 900 : 3600));
}

double Capped(double value, double limit) { return limit > 0 ? std::min(value, limit) : value; }

// Each piece of advice must be accepted alone, so idle nodes count. Nodes that are merged do not,
// since the advice to merge them includes their memory.
double MostMemoryFor(const Evidence& evidence, const Needs& needs) {
  return MostMemory(evidence.facts, needs.held, needs.ask.nodes + needs.idle_nodes,
                    needs.ask.cpus_per_node);
}

// The threads of each core that the job's request counts as CPUs.
uint32_t ThreadsPerCore(const Evidence& evidence) {
  if (evidence.nodes.empty()) return 1;
  const double threads = evidence.Sum(&NodeUse::usable_cpus) / evidence.Sum(&NodeUse::cores);
  return std::max(WholeNumber<uint32_t>(std::round(threads)), 1U);
}

// The fewest CPUs that a task takes.
uint32_t CpusOfTask(const Evidence& evidence) {
  return FindOption(evidence.facts.request(), "ntasks-per-core") ? ThreadsPerCore(evidence) : 1;
}

// How much longer the work would take on that many CPUs, had it all been done at each stretch's
// peak.
double ExtraSeconds(const v1::Timeline& timeline, double cpu_seconds, double wall_seconds,
                    double cpus) {
  double extra = 0;
  for (const TimelinePoint& point : PointsOf(timeline, v1::QUANTITY_CPU)) {
    const double level = std::max(point.peak, point.mean);
    if (level > cpus) extra += point.total / cpus - point.total / level;
  }
  return std::max(extra, cpu_seconds / cpus - wall_seconds);
}

uint32_t TasksPerNode(const Evidence& evidence) {
  return DivideUp(
      std::max(evidence.facts.request().tasks(), 1U),
      std::max({evidence.run.nodes_size(), static_cast<int>(evidence.nodes.size()), 1}));
}

bool MayFollowCpus(v1::MemoryForm form) {
  return form == v1::MEMORY_FORM_PER_CPU || form == v1::MEMORY_FORM_UNSPECIFIED;
}

Ask HeldBy(const Evidence& evidence) {
  const v1::Facts& facts = evidence.facts;
  const auto nodes = static_cast<uint32_t>(std::max(
      {evidence.run.nodes_size(), facts.hosts_size(), static_cast<int>(evidence.nodes.size()), 1}));
  const v1::JobRequest& request = facts.request();
  const bool has_unusable_cpus =
      request.has_usable_cpus() &&
      (request.has_threads_per_core() || request.memory_form() == v1::MEMORY_FORM_PER_CPU);
  const uint32_t cpus = has_unusable_cpus ? request.usable_cpus() : facts.allocation().cpus();
  Ask held{.nodes = nodes,
           .cpus_per_node = std::max(DivideUp(cpus, nodes), 1U),
           .whole_nodes = evidence.has_whole_nodes(),
           .memory_bytes = static_cast<double>(facts.allocation().memory_bytes()) / nodes,
           .seconds = facts.time_limit_seconds()};
  if (evidence.nodes.empty()) return held;
  held.cpus_per_node = DivideUp(evidence.Max(&NodeUse::usable_cpus), 1);
  held.memory_bytes = evidence.Max(&NodeUse::memory_bytes);
  return held;
}

class Planner {
 public:
  Planner(const Evidence& evidence, Excuses excuses)
      : evidence_(evidence),
        limits_(evidence.facts.limits()),
        is_sound_(!evidence.nodes.empty() && evidence.is_long_enough()),
        may_shrink_(is_sound_ && evidence.ended_well()),
        sees_all_(!HasUntrackedWork(evidence.run)),
        needs_{.excuses = excuses} {}

  Needs Plan() {
    needs_.ask = needs_.held = HeldBy(evidence_);
    // A job that still runs may yet need all its memory.
    const double used = evidence_.Max(&NodeUse::amount_bytes);
    needs_.least_memory_bytes = may_shrink_ && sees_all_ ? Capped(used, needs_.held.memory_bytes)
                                                         : needs_.held.memory_bytes;
    if (needs_.least_memory_bytes < needs_.held.memory_bytes)
      needs_.ask.java_heap_bytes = evidence_.Max(&NodeUse::java_heap_bytes);
    const bool goes_well =
        is_sound_ && evidence_.is_running() && evidence_.run.usage().oom_kills() == 0;
    if ((may_shrink_ || goes_well) && evidence_.shares_known && sees_all_) {
      if (evidence_.Allows("idle-nodes") && !evidence_.run.from_accounting()) DropIdleNodes();
      if (evidence_.Allows("fewer-cpus") && !needs_.excuses.for_cpus) DropIdleCpus();
    }
    needs_.least_memory_bytes = std::max(
        needs_.least_memory_bytes, LeastMemory(evidence_.facts, needs_.held, needs_.ask.nodes));
    PlanMemory();
    if (needs_.held.seconds > 0 && !evidence_.facts.request().interactive()) PlanTime();
    return needs_;
  }

 private:
  void DropIdleNodes() {
    const auto idle =
        static_cast<uint32_t>(std::ranges::count_if(evidence_.nodes, &NodeUse::is_idle));
    const uint32_t kept =
        std::max(needs_.held.nodes - idle,
                 FewestNodes(evidence_.facts, needs_.held, evidence_.settings.scheduler));
    if (kept >= needs_.held.nodes) return;
    // With a number of GPUs for the whole job, the busy nodes may have had more than their share.
    const v1::Facts& facts = evidence_.facts;
    if (FindOption(facts.request(), "gpus") && !needs_.held.whole_nodes &&
        (!HasEvenGpus(facts) || GpuUtilizations(evidence_.run).empty() ||
         WorkingGpuCount() > int64_t{HeldGpusPerNode(facts)} * kept))
      return;
    needs_.idle_nodes = needs_.held.nodes - kept;
    needs_.ask.nodes = kept;
  }

  double AllowedExtraSeconds() const {
    const double wall = evidence_.wall_seconds;
    const double room =
        needs_.held.seconds > 0 ? kNearTimeLimit * needs_.held.seconds - wall : wall;
    return std::clamp(room, 0.0, kMostSlowdown * wall);
  }

  double ExtraOnNodes(double cores) const {
    double extra = 0;
    for (const NodeUse& use : evidence_.nodes) {
      extra =
          std::max(extra, ExtraSeconds(use.node->timeline(), use.busy_cpus * evidence_.wall_seconds,
                                       evidence_.wall_seconds, cores));
    }
    return extra;
  }

  // The CPUs to ask for on each node, to get that many cores. Sibling threads go with their core.
  uint32_t CpusFor(uint32_t cores) const {
    const v1::Facts& facts = evidence_.facts;
    const double threads = evidence_.Sum(&NodeUse::usable_cpus) / evidence_.Sum(&NodeUse::cores);
    uint32_t cpus = std::max(cores == 1 ? 1 : DivideUp(cores * threads, 1),
                             DivideUp(limits_.min_cpus(), needs_.ask.nodes));
    if (const auto most = static_cast<double>(limits_.max_memory_per_cpu_bytes()); most > 0) {
      const double least = LeastMemory(facts, needs_.held, needs_.ask.nodes);
      cpus =
          std::max(cpus, DivideUp(RoundMemory(std::max(needs_.least_memory_bytes, least)), most));
    }
    // Slurm rounds a request up to whole cores, and gives --mem-per-cpu for the added CPUs too.
    const bool is_per_cpu = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU;
    uint64_t step = is_per_cpu && evidence_.settings.scheduler.rounds_cpus_up_to_cores
                        ? ThreadsPerCore(evidence_)
                        : CpusOfTask(evidence_);
    if (facts.request().has_cpus_per_gpu())
      step = std::lcm(step, std::max(AskedGpusPerNode(facts, evidence_.settings.scheduler), 1U) *
                                CpusOfTask(evidence_));
    // Each task keeps as many CPUs as the others. A job with GPUs keeps all its tasks, since they
    // can determine how many GPUs it gets and uses. So does one that ran them all.
    const uint64_t of_tasks = uint64_t{TasksPerNode(evidence_)} * CpusOfTask(evidence_);
    if (cpus > of_tasks || AskedGpusPerNode(facts, evidence_.settings.scheduler) > 0 ||
        RanAllItsTasks())
      step = std::lcm(step, of_tasks);
    return WholeNumber<uint32_t>(RoundUp(cpus, static_cast<double>(step)));
  }

  // Each task of a step may have work of its own, chosen by its number, that no other would do.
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
    return std::ranges::count_if(GpuUtilizations(evidence_.run),
                                 [](double share) { return share >= kIdleGpuShare; });
  }

  // Whether fewer CPUs would leave the job all the GPUs that it works with.
  bool KeepsItsGpus() const {
    const v1::Facts& facts = evidence_.facts;
    const bool follows_gpus = facts.request().has_cpus_per_gpu() ||
                              facts.request().memory_form() == v1::MEMORY_FORM_PER_GPU;
    if (follows_gpus && !HasEvenGpus(facts)) return false;
    // Slurm 22.05 starts a job with both of these options only on whole nodes.
    if (needs_.held.whole_nodes && facts.request().has_cpus_per_gpu() &&
        facts.request().has_threads_per_core())
      return false;
    // Fewer nodes have fewer GPUs.
    if (limits_.whole_nodes()) return facts.gpu_count() == 0;
    return !facts.request().exclusive() ||
           WorkingGpuCount() <=
               int64_t{AskedGpusPerNode(facts, evidence_.settings.scheduler)} * needs_.ask.nodes;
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
    // A script's own commands add a little to a serial program.
    const uint32_t fewest = DivideUp(
        std::max(evidence_.Max(&NodeUse::busy_cpus) - 0.1, evidence_.Max(&NodeUse::fewest_cores)),
        1);
    for (uint32_t cores = fewest; cores < most_cores; ++cores) {
      const double extra = ExtraOnNodes(cores);
      if (extra > AllowedExtraSeconds()) continue;
      const bool fills_memory = needs_.held.whole_nodes &&
                                needs_.least_memory_bytes >
                                    kLargestKeptShare * evidence_.Max(&NodeUse::node_memory_bytes);
      if (fills_memory || CpusFor(cores) > kLargestKeptShare * needs_.held.cpus_per_node) return;
      needs_.ask.cpus_per_node = CpusFor(cores);
      needs_.ask.whole_nodes = false;
      needs_.fewer_cpus = true;
      extra_seconds_ = extra;
      return;
    }
  }

  // Where every job gets whole nodes, only fewer of them save anything.
  void MergeNodes() {
    if (!may_shrink_) return;
    const double cores = evidence_.Max(&NodeUse::cores);
    const uint32_t tasks = TasksPerNode(evidence_) * needs_.held.nodes;
    for (uint32_t nodes = FewestNodes(evidence_.facts, needs_.held, evidence_.settings.scheduler);
         nodes <= kLargestKeptShare * needs_.ask.nodes; ++nodes) {
      const double extra =
          ExtraSeconds(evidence_.run.timeline(), evidence_.run.usage().cpu_seconds(),
                       evidence_.wall_seconds, nodes * cores);
      const double memory =
          evidence_.Max(&NodeUse::amount_bytes) * DivideUp(needs_.ask.nodes, nodes);
      const double most_memory =
          Capped(MostMemory(evidence_.facts, needs_.held, nodes, needs_.held.cpus_per_node),
                 evidence_.Max(&NodeUse::node_memory_bytes));
      if (extra > AllowedExtraSeconds() || memory > most_memory ||
          tasks > nodes * needs_.held.cpus_per_node)
        continue;
      needs_.ask.nodes = nodes;
      needs_.least_memory_bytes = memory;
      needs_.fewer_cpus = true;
      extra_seconds_ = extra;
      return;
    }
  }

  void PlanMemory() {
    const double held = needs_.held.memory_bytes;
    const double need = evidence_.Max(&NodeUse::need_bytes);
    const auto ask_for = [this](double bytes) {
      needs_.ask.memory_bytes = std::min(RoundMemory(bytes), MostMemoryFor(evidence_, needs_));
    };
    const bool was_killed = HadOomKill(evidence_.run);
    // Page cache fills any limit, so a peak that may include it does not show a need for more.
    const bool may_be_cache = evidence_.run.from_accounting() &&
                              evidence_.facts.accounted_includes_cache() &&
                              !evidence_.facts.request().memory_is_virtual();
    const bool came_close =
        is_sound_ && !may_be_cache && std::ranges::any_of(evidence_.nodes, [](const NodeUse& use) {
          return use.unreclaimable_bytes() >= kNearMemoryLimit * use.memory_bytes;
        });
    if (held <= 0) return;
    if (needs_.least_memory_bytes > held) return ask_for(needs_.least_memory_bytes);
    if ((was_killed || came_close) && evidence_.Allows("more-memory")) {
      ask_for(was_killed ? 2 * held : kMargin * std::max(need, held * kNearMemoryLimit));
      needs_.ask.memory_bytes =
          std::max(needs_.ask.memory_bytes, Capped(held, MostMemoryFor(evidence_, needs_)));
      return;
    }
    const double least = RoundMemory(needs_.least_memory_bytes);
    const bool is_too_much =
        may_shrink_ && evidence_.Allows("less-memory") && !needs_.ask.whole_nodes &&
        held > evidence_.DefaultMemory(needs_.held.cpus_per_node) &&
        need < evidence_.settings.memory_efficiency * held &&
        held - least >= static_cast<double>(evidence_.settings.min_memory_saving_bytes);
    // With its CPUs, a job may lose memory that it did not ask for by the node.
    const bool follows_cpus =
        needs_.ask.cpus_per_node < needs_.held.cpus_per_node &&
        (needs_.held.whole_nodes || MayFollowCpus(evidence_.facts.request().memory_form()));
    if (is_too_much || follows_cpus) ask_for(needs_.least_memory_bytes);
  }

  void PlanTime() {
    const double held = needs_.held.seconds;
    const double wall = evidence_.wall_seconds;
    const double needed = RoundTime(kMargin * (wall + extra_seconds_));
    const bool timed_out = evidence_.facts.state() == v1::JOB_STATE_TIMEOUT;
    if (timed_out || (may_shrink_ && wall > kNearTimeLimit * held)) {
      if (needs_.excuses.for_time || !evidence_.Allows("longer-time")) return;
      needs_.ask.seconds = std::clamp(timed_out ? 2 * held : needed, held,
                                      MostSeconds(evidence_.facts, needs_.held));
    } else if (may_shrink_ && evidence_.Allows("shorter-time") &&
               wall < evidence_.settings.time_efficiency * held &&
               held - needed >= evidence_.settings.min_time_saving_seconds) {
      needs_.ask.seconds = needed;
    }
  }

  const Evidence& evidence_;
  const v1::QueueLimits& limits_;
  const bool is_sound_;
  const bool may_shrink_;
  const bool sees_all_;
  Needs needs_;
  double extra_seconds_ = 0;
};

}  // namespace

Needs FindNeeds(const Evidence& evidence, Excuses excuses) {
  return Planner(evidence, excuses).Plan();
}

uint32_t GpusPerNode(const Evidence& evidence, const Needs& needs) {
  return needs.ask.whole_nodes ? HeldGpusPerNode(evidence.facts)
                               : AskedGpusPerNode(evidence.facts, evidence.settings.scheduler);
}

void AddShape(const Evidence& evidence, const Needs& needs, v1::Change& change) {
  const Ask& ask = needs.ask;
  const Ask& held = needs.held;
  v1::Shape& shape = *change.mutable_shape();
  shape.set_nodes(ask.nodes);
  shape.set_share_nodes(held.whole_nodes && !ask.whole_nodes);
  // Idle nodes take their tasks with them, and merged nodes do not.
  const uint32_t tasks =
      DivideUp(TasksPerNode(evidence) * (held.nodes - needs.idle_nodes), ask.nodes);
  const v1::JobRequest& request = evidence.facts.request();
  const bool keeps_cpus = ask.cpus_per_node == held.cpus_per_node;
  const uint32_t cpus_per_task = std::max(request.cpus_per_task(), 1U);
  const uint32_t least_of_task = CpusOfTask(evidence);
  // Where the nodes had unequal shares, the one that is kept may have had the most tasks.
  const bool is_uneven =
      evidence.Sum(&NodeUse::usable_cpus) < 1.0 * held.nodes * held.cpus_per_node;
  const uint32_t fitting =
      ask.cpus_per_node / (DivideUp(cpus_per_task, least_of_task) * least_of_task);
  const bool fills_node = keeps_cpus && !ask.whole_nodes && !request.has_cpus_per_gpu() &&
                          !FindOption(request, "gpus-per-task") &&
                          (is_uneven || !request.has_tasks());
  shape.set_tasks_per_node(std::clamp(fills_node ? fitting : tasks, 1U,
                                      std::max(ask.cpus_per_node / least_of_task, 1U)));
  uint32_t each = ask.cpus_per_node / shape.tasks_per_node();
  if (request.has_cpus_per_gpu()) {
    each = DivideUp(ask.cpus_per_node, shape.tasks_per_node());
  } else if (ask.whole_nodes ||
             (keeps_cpus && each <= cpus_per_task + 1 && ThreadsPerCore(evidence) > 1)) {
    // The scheduler adds the rest of the node, or of the last core, as it did before.
    each = std::min(each, cpus_per_task);
  }
  shape.set_cpus_per_task(each);

  const double kept_bytes =
      held.memory_bytes *
      (MayFollowCpus(request.memory_form()) ? 1.0 * ask.cpus_per_node / held.cpus_per_node : 1);
  if (held.memory_bytes > 0 && (kept_bytes < needs.least_memory_bytes || shape.share_nodes() ||
                                kept_bytes > MostMemoryFor(evidence, needs))) {
    AddMemory(evidence, needs, change);
  }
  if (kept_bytes < held.memory_bytes && ask.java_heap_bytes > 0)
    change.set_java_heap_bytes(WholeNumber(ask.java_heap_bytes));
}

void AddMemory(const Evidence& evidence, const Needs& needs, v1::Change& change) {
  const v1::Facts& facts = evidence.facts;
  const double most = MostMemoryFor(evidence, needs);
  const double bytes = std::min(needs.ask.memory_bytes, most);
  if (bytes < needs.held.memory_bytes && needs.ask.java_heap_bytes > 0)
    change.set_java_heap_bytes(WholeNumber(needs.ask.java_heap_bytes));
  const bool is_per_cpu = facts.request().memory_form() == v1::MEMORY_FORM_PER_CPU;
  const bool is_per_gpu =
      facts.request().memory_form() == v1::MEMORY_FORM_PER_GPU && GpusPerNode(evidence, needs) > 0;
  if (!is_per_cpu && !is_per_gpu) return change.set_memory_per_node_bytes(WholeNumber(bytes));
  const double count = is_per_cpu ? needs.ask.cpus_per_node : GpusPerNode(evidence, needs);
  double each = bytes / count;
  // It has to be enough with or without the new shape, on the node with the fewest of them too.
  const double held_each_gpu =
      static_cast<double>(facts.allocation().memory_bytes()) / std::max(facts.gpu_count(), 1U);
  for (const NodeUse& use : evidence.nodes) {
    const double held_count = is_per_cpu ? use.usable_cpus : use.memory_bytes / held_each_gpu;
    if (held_count > 0 && bytes <= needs.held.memory_bytes)
      each = std::max(each, Capped(use.amount_bytes, use.memory_bytes) / held_count);
  }
  // The scheduler checks a minimum before it rounds the CPUs up to whole cores.
  const double asked =
      std::min(count, is_per_cpu ? AskedCpusPerNode(facts, needs.held, evidence.settings.scheduler)
                                 : 1.0 * facts.gpu_count() / needs.held.nodes);
  each = std::max(each, LeastMemory(facts, needs.held, needs.ask.nodes) / asked);
  const auto rounded = WholeNumber(std::min(RoundUp(each, each > 2 * kGiB ? kGiB / 4 : 10 * kMiB),
                                            std::floor(most / count / kMiB) * kMiB));
  if (is_per_cpu) {
    change.set_memory_per_cpu_bytes(rounded);
  } else {
    change.set_memory_per_gpu_bytes(rounded);
  }
}

}  // namespace jobtop
