// Rules about how a job uses its GPUs and Lustre.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/advice/rules.h"
#include "model/equipment.h"
#include "model/lustre.h"
#include "model/request_forms.h"

namespace jobtop {
namespace {

constexpr double kLowGpuShare = 0.3;
constexpr double kStarvedGpuShare = 0.6;

std::vector<double> WorkingGpus(const Evidence& evidence) {
  std::vector<double> shares = GpuUtilizations(evidence.run);
  std::erase_if(shares, [](double share) { return share < kIdleGpuShare; });
  return shares;
}

// Returns the mean utilisation of the GPUs that did any work, or 1 if none did.
double MeanOfWorkingGpus(const Evidence& evidence) {
  const std::vector<double> shares = WorkingGpus(evidence);
  return shares.empty() ? 1
                        : std::accumulate(shares.begin(), shares.end(), 0.0) /
                              static_cast<double>(shares.size());
}

// True if the job held more GPUs only because it was exclusive. Slurm gives such a job all of a
// node's GPUs, however few it asked for.
bool AskedForAtMost(const Evidence& evidence, uint32_t gpus_per_node) {
  return evidence.facts.request().exclusive() && evidence.facts.gpu_count() > 0 &&
         AskedGpusPerNode(evidence.facts, evidence.settings.scheduler) <= gpus_per_node;
}

bool MayDropGpus(const Evidence& evidence) {
  if (AskedForAtMost(evidence, 0)) return false;
  return (evidence.ended_well() || evidence.is_running()) && !evidence.run.equipment().partial();
}

MaybeFinding IdleGpu(const Evidence& evidence) {
  const size_t count = GpuUtilizations(evidence.run).size();
  if (count == 0 || !WorkingGpus(evidence).empty() || !MayDropGpus(evidence)) return std::nullopt;
  Finding finding{
      .text = absl::StrCat("ask for no GPU, because the job's ", FormatCount(count, "GPU"),
                           " sat idle. If the program should use one, check that it was built with "
                           "GPU support and told to use it."),
      .saving = 1,
      .shrinks = true};
  finding.change.set_gpus_per_node(0);
  return finding;
}

MaybeFinding FewerGpus(const Evidence& evidence) {
  const size_t count = GpuUtilizations(evidence.run).size();
  const size_t working = WorkingGpus(evidence).size();
  if (working == 0 || working == count || !MayDropGpus(evidence)) return std::nullopt;
  std::map<std::string, uint32_t> working_on_node;
  uint32_t most = 0;
  for (const v1::Gpu& gpu : evidence.run.equipment().gpus()) {
    if (MeanUtilization(gpu, evidence.wall_seconds) >= kIdleGpuShare)
      most = std::max(most, ++working_on_node[gpu.node()]);
  }
  // A QOS can require a number of GPUs, which the nodes with working GPUs must still reach.
  const auto nodes = static_cast<uint32_t>(std::max<size_t>(working_on_node.size(), 1));
  const uint32_t least = (evidence.facts.limits().min_gpus() + nodes - 1) / nodes;
  if (least > most && least * evidence.nodes.size() >= count) return std::nullopt;
  most = std::max(most, least);
  const std::string found =
      absl::StrCat("only ", working, " of the job's ", count, " GPUs did any work.");
  Finding finding{.text = "use fewer nodes, or start work on every node, because " + found,
                  .saving = 1 - static_cast<double>(working) / static_cast<double>(count),
                  .shrinks = true};
  if (most * evidence.nodes.size() >= count) return finding;
  if (AskedForAtMost(evidence, most)) return std::nullopt;
  // Exact directives would give every node the memory or the CPUs of the node with the most GPUs,
  // so this advice has only words.
  const v1::JobRequest& request = evidence.facts.request();
  if (!HasEvenGpus(evidence.facts) &&
      (request.has_cpus_per_gpu() || request.memory_form() == v1::MEMORY_FORM_PER_GPU)) {
    finding.text = "ask for fewer GPUs, with the same number on each node, because " + found;
    return finding;
  }
  finding.text =
      absl::StrCat("ask for ", FormatCount(most, "GPU"),
                   evidence.nodes.size() > 1 ? " on each node, because " : ", because ", found);
  finding.change.set_gpus_per_node(most);
  return finding;
}

MaybeFinding StarvedGpu(const Evidence& evidence) {
  const double mean = MeanOfWorkingGpus(evidence);
  // A core that spins in the GPU's driver or in MPI is not preparing data.
  const double working = evidence.core_efficiency() * (1 - evidence.profile.waiting());
  if (mean >= kStarvedGpuShare || working < 0.8) return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "The GPUs in use were only %.0f%% busy while the CPU cores were %.0f%% busy, so the GPUs "
          "probably waited for data. Ask for more CPUs, and start more processes to load the data.",
          100 * mean, 100 * working),
      .saving = 1 - mean,
      .explains = {.idle_cpus = true}};
}

MaybeFinding LowGpu(const Evidence& evidence) {
  const double mean = MeanOfWorkingGpus(evidence);
  if (mean >= kLowGpuShare || StarvedGpu(evidence)) return std::nullopt;
  return Finding{.text = absl::StrFormat("The GPUs in use were only %.0f%% busy. Give them larger "
                                         "batches, or use a smaller GPU or a slice of one.",
                                         100 * mean),
                 .saving = 1 - mean};
}

// True if `count` operations are enough to matter in a run of this length.
bool IsFrequent(const Evidence& evidence, uint64_t count) {
  return count >= 2000 && static_cast<double>(count) >= evidence.wall_seconds;
}

MaybeFinding ManyOpens(const Evidence& evidence) {
  const auto& operations = evidence.run.equipment().lustre().operations();
  const auto opens = std::ranges::find(operations, "open", &v1::OperationCount::name);
  if (opens == operations.end() || !IsFrequent(evidence, opens->count())) return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "The job opened files on Lustre %d times (%.0f a second), and had to wait for a server "
          "each time. Keep files open, or pack small files into one large file.",
          opens->count(), static_cast<double>(opens->count()) / evidence.wall_seconds),
      .saving = 0.2};
}

// Returns a finding for the first direction, writes or reads, that `fits`. `fits` is given the
// direction's transfers and their mean size.
template <typename Test>
MaybeFinding FindTransferSize(const Evidence& evidence, Test fits, const char* remedy) {
  const v1::LustreUse& use = evidence.run.equipment().lustre();
  for (const v1::Transfers* each : {&use.writes(), &use.reads()}) {
    if (each->requests() == 0) continue;
    const uint64_t mean = each->bytes() / each->requests();
    if (!fits(*each, mean)) continue;
    return Finding{
        .text = absl::StrFormat("The job's %d %s on Lustre had an average size of %s. %s",
                                each->requests(), each == &use.writes() ? "writes" : "reads",
                                FormatSize(static_cast<double>(mean)), remedy),
        .saving = 0.15};
  }
  return std::nullopt;
}

MaybeFinding SmallIo(const Evidence& evidence) {
  return FindTransferSize(
      evidence,
      [&evidence](const v1::Transfers& each, uint64_t mean) {
        return mean < evidence.settings.small_io_bytes && IsFrequent(evidence, each.requests());
      },
      "Lustre is fastest with 1 MiB or more at a time, so use larger buffers, or the node's local "
      "disk.");
}

MaybeFinding HugeIo(const Evidence& evidence) {
  return FindTransferSize(
      evidence,
      [](const v1::Transfers& each, uint64_t mean) {
        return mean > 32 * kMiB && each.bytes() >= 10 * kGiB;
      },
      "Use pieces of 1 to 32 MiB, which are just as fast and delay other jobs less.");
}

MaybeFinding OneTarget(const Evidence& evidence) {
  const v1::LustreUse& use = evidence.run.equipment().lustre();
  const auto bytes = static_cast<double>(use.busiest_target_bytes());
  if (use.targets() < 2 || bytes < std::max<double>(10 * kGiB, 10 * kMiB * evidence.wall_seconds) ||
      bytes < 0.9 * static_cast<double>(BytesIn(use)))
    return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "%s went through just one of Lustre's %d storage targets. To spread large files over "
          "several, run this before you write them: lfs setstripe -c %d FOLDER",
          FormatSize(bytes), use.targets(), std::min(use.targets(), 8U)),
      .saving = 0.15};
}

}  // namespace

std::span<const BehaviourRule> EquipmentRules() {
  static constexpr auto kRules = std::to_array<BehaviourRule>({{"idle-gpu", IdleGpu},
                                                               {"fewer-gpus", FewerGpus},
                                                               {"starved-gpu", StarvedGpu},
                                                               {"low-gpu", LowGpu},
                                                               {"many-opens", ManyOpens},
                                                               {"small-io", SmallIo},
                                                               {"huge-io", HugeIo},
                                                               {"one-target", OneTarget}});
  return kRules;
}

}  // namespace jobtop
