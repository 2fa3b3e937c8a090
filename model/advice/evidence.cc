#include "model/advice/evidence.h"

#include <cmath>

#include "common/host_list.h"
#include "common/units.h"
#include "model/advice/memory_amount.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Sets the CPUs that the job's tasks may use, which are those that its request counts.
void SetUsableCpus(const v1::Facts& facts, NodeUse& use) {
  const v1::JobRequest& request = facts.request();
  const double share = use.cpus * request.usable_cpus() / facts.allocation().cpus();
  const bool has_whole_nodes = request.exclusive() || facts.limits().whole_nodes();
  use.usable_cpus = use.cpus;
  if (request.threads_per_core() > 0) {
    use.usable_cpus =
        std::min(use.cpus, share > 0 ? share : use.cores * request.threads_per_core());
    use.cores = std::min(use.cores, use.usable_cpus);
  } else if (share >= use.cores &&
             (request.memory_form() == v1::MEMORY_FORM_PER_CPU || !has_whole_nodes)) {
    // Accounting only hints at the number of usable CPUs, and a job with --mem on whole nodes can
    // look the same.
    use.usable_cpus = std::min(use.cpus, share);
  }
}

ThreadMeans ThreadMeansOf(const v1::Survey& survey) {
  if (survey.looks() < 2) return {};
  const auto mean = [&survey](uint64_t sum) {
    return static_cast<double>(sum) / static_cast<double>(survey.looks());
  };
  return {.is_known = true,
          .busy_threads = mean(survey.busy_threads()),
          .crowded_threads = mean(survey.crowded_threads()),
          .crowded_cpus = mean(survey.crowded_cpus()),
          .blocked = mean(survey.blocked())};
}

// `size` is the node's size, or that of another node if the job ran nothing on this one.
NodeUse UseOf(const v1::Run& run, const v1::RunNode& node, const v1::Resources& size) {
  const v1::Facts& facts = run.facts();
  const v1::Resources& share = node.allocation();
  const double count = run.nodes_size();
  NodeUse use{.node = &node};
  use.cpus = share.has_cpus() ? share.cpus() : facts.allocation().cpus() / count;
  const double threads = size.cores() > 0 ? std::max(1.0 * size.cpus() / size.cores(), 1.0) : 1;
  use.cores = share.has_cores() ? share.cores() : std::ceil(use.cpus / threads);
  SetUsableCpus(facts, use);
  use.memory_bytes = share.has_memory_bytes()
                         ? static_cast<double>(share.memory_bytes())
                         : static_cast<double>(facts.allocation().memory_bytes()) * use.cpus /
                               facts.allocation().cpus();
  use.node_cores = std::max<double>(size.has_cores() ? size.cores() : size.cpus(), use.cores);
  const uint64_t offered = facts.limits().node_memory_bytes();
  use.node_memory_bytes =
      static_cast<double>(offered > 0 && (offered < size.memory_bytes() || !size.has_memory_bytes())
                              ? offered
                              : size.memory_bytes());
  use.node_memory_bytes = std::max(use.node_memory_bytes, use.memory_bytes);
  use.busy_cpus = node.usage().cpu_seconds() / run.wall_seconds();
  use.peak_upper_bytes = static_cast<double>(
      std::max(node.usage().memory_peak_bytes(), node.usage().memory_peak_upper_bytes()));
  use.peak_lower_bytes = static_cast<double>(node.usage().memory_peak_bytes());
  const v1::Usage& usage = node.usage();
  use.need_bytes = usage.has_memory_need_bytes() ? static_cast<double>(usage.memory_need_bytes())
                                                 : use.peak_upper_bytes;
  if (facts.request().memory_is_virtual()) {
    use.peak_lower_bytes =
        std::max(use.peak_lower_bytes, static_cast<double>(node.usage().virtual_peak_bytes()));
    use.peak_upper_bytes = std::max(use.peak_upper_bytes, use.peak_lower_bytes);
    use.need_bytes = std::max(use.need_bytes, use.peak_upper_bytes);
  }
  const MemoryAmount amount = AmountFor(run, use);
  use.amount_bytes = amount.bytes;
  use.java_heap_bytes = amount.java_heap_bytes;
  use.fewest_cores = amount.fewest_cores;
  use.threads = ThreadMeansOf(node.survey());
  use.untracked_cpus = AllUntrackedSeconds(node.untracked()) / run.wall_seconds();
  return use;
}

// An accounting record has only totals and does not give the nodes' size, so this assumes equal
// nodes with a usual amount of memory for each core.
std::vector<NodeUse> UsesFromAccounting(const v1::Run& run) {
  constexpr double kUsualBytesOfCore = 4.0 * kGiB;
  const v1::Facts& facts = run.facts();
  if (!run.usage().has_cpu_seconds() || !(run.wall_seconds() > 0) || facts.allocation().cpus() == 0)
    return {};
  const uint32_t count =
      std::max({static_cast<uint32_t>(run.nodes_size()), facts.node_count(), 1U});
  NodeUse use{.node = &v1::RunNode::default_instance()};
  use.cpus = use.usable_cpus = use.cores = 1.0 * facts.allocation().cpus() / count;
  use.memory_bytes = static_cast<double>(facts.allocation().memory_bytes()) / count;
  use.node_cores = std::max(use.cores, use.memory_bytes / kUsualBytesOfCore);
  use.node_memory_bytes = use.node_cores * kUsualBytesOfCore;
  use.busy_cpus = run.usage().cpu_seconds() / run.wall_seconds() / count;
  const auto peak =
      static_cast<double>(facts.request().memory_is_virtual() ? run.usage().virtual_peak_bytes()
                                                              : run.usage().memory_peak_bytes());
  use.peak_lower_bytes = peak / count;
  // One node may have used all the memory, and steps that ran at once may have peaked together.
  const double upper = std::max(peak, static_cast<double>(run.usage().memory_peak_upper_bytes()));
  use.peak_upper_bytes = peak > 0
                             ? std::min(upper, std::max(use.memory_bytes, use.peak_lower_bytes))
                             : use.memory_bytes;
  use.need_bytes = use.peak_upper_bytes;
  use.amount_bytes = kMargin * use.need_bytes;
  std::vector<NodeUse> uses(std::min<size_t>(count, kMaxHosts), use);
  return uses;
}

}  // namespace

bool NodeUse::is_idle() const {
  return busy_cpus + untracked_cpus < 0.02 && !HasWorkingGpu(node->equipment()) &&
         peak_upper_bytes < std::max<double>(64 * kMiB, 0.02 * memory_bytes);
}

// The separate peaks need not have come at the same time, so their sum is capped by the need, which
// takes their times into account.
double NodeUse::unreclaimable_bytes() const {
  const v1::Usage& usage = node->usage();
  const auto pinned =
      static_cast<double>(usage.kernel_peak_bytes() + usage.locked_file_peak_bytes());
  return std::max(peak_lower_bytes,
                  std::min(peak_lower_bytes + pinned,
                           need_bytes - static_cast<double>(usage.reused_file_peak_bytes())));
}

Evidence::Evidence(const v1::Run& of, const AdviceSettings& site)
    : run(of), facts(of.facts()), settings(site), wall_seconds(of.wall_seconds()) {
  if (!run.unanswered().empty()) return;
  if (run.from_accounting()) {
    nodes = UsesFromAccounting(run);
    return;
  }
  if (const std::optional<CpuProfile> found = CpuProfileOf(run.usage());
      found && found->is_reliable())
    profile = *found;
  const bool all_known = std::ranges::all_of(run.nodes(), [](const v1::RunNode& node) {
    return node.usage().has_cpu_seconds() && node.usage().has_memory_peak_bytes();
  });
  if (!all_known || !IsComplete(run) || !(wall_seconds > 0) || facts.allocation().cpus() == 0)
    return;
  const auto measured = std::ranges::find_if(run.nodes(), &v1::RunNode::has_size);
  for (const v1::RunNode& node : run.nodes()) {
    const bool has_own = node.has_size() || measured == run.nodes().end();
    nodes.push_back(UseOf(run, node, has_own ? node.size() : measured->size()));
    shares_known = shares_known && node.allocation().has_cpus();
  }
  if (std::ranges::any_of(nodes,
                          [](const NodeUse& use) { return use.cpus <= 0 || use.cores <= 0; }))
    nodes.clear();
}

double Evidence::Sum(double NodeUse::*figure) const {
  double sum = 0;
  for (const NodeUse& use : nodes) sum += use.*figure;
  return sum;
}

double Evidence::Max(double NodeUse::*figure) const {
  double most = 0;
  for (const NodeUse& use : nodes) most = std::max(most, use.*figure);
  return most;
}

double Evidence::core_efficiency() const {
  double busy = 0;
  for (const NodeUse& use : nodes) busy += use.busy_cores();
  return busy / Sum(&NodeUse::cores);
}

bool Evidence::is_running() const {
  return facts.state() == v1::JOB_STATE_RUNNING || facts.state() == v1::JOB_STATE_SUSPENDED;
}

bool Evidence::ended_well() const {
  return facts.state() == v1::JOB_STATE_COMPLETED && run.usage().oom_kills() == 0 &&
         run.script_exit().wait_status() == 0;
}

bool Evidence::has_whole_nodes() const {
  return facts.request().exclusive() || facts.limits().whole_nodes();
}

double Evidence::DefaultMemory(double cpus) const {
  return std::max(static_cast<double>(facts.limits().default_memory_per_node_bytes()),
                  static_cast<double>(facts.limits().default_memory_per_cpu_bytes()) * cpus);
}

bool Evidence::IsEnabled(absl::string_view rule) const {
  return std::ranges::count(settings.disabled_rules, rule) == 0;
}

}  // namespace jobtop
