// Rules about how a job uses its GPUs.
#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/advice/rules.h"
#include "model/gpu_problems.h"
#include "model/gpu_use.h"
#include "model/request_forms.h"

namespace jobtop {
namespace {

constexpr double kStarvedGpuShare = 0.6;
// A GPU is nearly empty if its kernels use less than this share of it while they run.
constexpr double kEmptyGpuShare = 0.4;

std::vector<GpuUse> WorkingGpus(const Evidence& evidence) {
  std::vector<GpuUse> uses = GpuUses(evidence.run);
  std::erase_if(uses, std::mem_fn(&GpuUse::is_idle));
  return uses;
}

// Returns the means of the GPUs that did any work, with the utilisation as a share of the job's
// part of them. The result is empty if none did, or if the hardware held them back.
std::optional<GpuUse> MeanOfWorkingGpus(const Evidence& evidence) {
  const std::vector<GpuUse> uses = WorkingGpus(evidence);
  if (uses.empty() || HasGpuHardwareFault(evidence.run)) return std::nullopt;
  GpuUse mean = MeanGpuUse(uses);
  mean.utilization = std::min(mean.utilization / mean.held, 1.0);
  return mean;
}

bool IsNearlyEmpty(const GpuUse& use) { return use.used < kEmptyGpuShare * use.utilization; }

// Returns the GPU whose memory the job filled the most, or null if no peak is known.
const v1::Gpu* FullestGpu(const Evidence& evidence) {
  const auto& gpus = evidence.run.equipment().gpus();
  const auto fullest = std::ranges::max_element(gpus, {}, [](const v1::Gpu& gpu) {
    return gpu.memory_limit_bytes() == 0 ? 0
                                         : static_cast<double>(gpu.memory_peak_bytes()) /
                                               static_cast<double>(gpu.memory_limit_bytes());
  });
  const bool is_known = fullest != gpus.end() && fullest->memory_peak_bytes() > 0 &&
                        fullest->memory_limit_bytes() > 0;
  return is_known ? &*fullest : nullptr;
}

// True if the job held more GPUs only because it was exclusive. Slurm gives such a job all of a
// node's GPUs, however few it asked for.
bool AskedForAtMost(const Evidence& evidence, uint32_t gpus_per_node) {
  return evidence.facts.request().exclusive() && evidence.facts.gpu_count() > 0 &&
         AskedGpusPerNode(evidence.facts, evidence.settings.scheduler) <= gpus_per_node;
}

bool MayDropGpus(const Evidence& evidence) {
  if (AskedForAtMost(evidence, 0)) return false;
  // The scheduler's record says nothing of single GPUs, and a broken GPU is idle whatever the job
  // does.
  const v1::Equipment& equipment = evidence.run.equipment();
  const auto is_measured = [&evidence](const v1::Gpu& gpu) {
    return UseOfGpu(gpu, evidence.wall_seconds).has_value();
  };
  return (evidence.ended_well() || evidence.is_running()) && !equipment.partial() &&
         !equipment.gpus().empty() && std::ranges::all_of(equipment.gpus(), is_measured) &&
         !HasGpuHardwareFault(evidence.run);
}

MaybeFinding IdleGpu(const Evidence& evidence) {
  const size_t count = GpuUses(evidence.run).size();
  if (count == 0 || !WorkingGpus(evidence).empty() || !MayDropGpus(evidence)) return std::nullopt;
  // A program that has opened a GPU may fail without one, so this advice has only words.
  if (std::ranges::any_of(evidence.run.equipment().gpus(), &v1::Gpu::was_opened)) {
    return Finding{
        .text = absl::StrCat(
            "The job opened a GPU, but ran next to nothing on ", count == 1 ? "it" : "any",
            ". If the program should use one, check that it is told to. If it needs one "
            "only briefly, move that step to a job of its own. Otherwise try it without."),
        .saving = 1};
  }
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
  const size_t count = GpuUses(evidence.run).size();
  const size_t working = WorkingGpus(evidence).size();
  if (working == 0 || working == count || !MayDropGpus(evidence)) return std::nullopt;
  const std::string found =
      absl::StrCat("only ", working, " of the job's ", count, " GPUs did any work.");
  const double saving = 1 - static_cast<double>(working) / static_cast<double>(count);
  // A GPU that holds a part of a large model is needed, however seldom it works.
  const auto was_briefly_needed = [&evidence](const v1::Gpu& gpu) {
    return gpu.busy_seconds() >= 2 &&
           UseOfGpu(gpu, evidence.wall_seconds).value_or(GpuUse()).is_idle();
  };
  if (std::ranges::any_of(evidence.run.equipment().gpus(), was_briefly_needed)) {
    return Finding{
        .text = absl::StrCat("Only ", working, " of the job's ", count,
                             " GPUs did much work. The others ran a few kernels, so check "
                             "whether the program can do without them."),
        .saving = saving};
  }
  std::map<std::string, uint32_t> working_on_node;
  uint32_t most = 0;
  for (const v1::Gpu& gpu : evidence.run.equipment().gpus()) {
    if (!UseOfGpu(gpu, evidence.wall_seconds).value_or(GpuUse()).is_idle())
      most = std::max(most, ++working_on_node[gpu.node()]);
  }
  // A QOS can require a number of GPUs, which the nodes with working GPUs must still reach.
  const auto nodes = static_cast<uint32_t>(std::max<size_t>(working_on_node.size(), 1));
  const uint32_t least = (evidence.facts.limits().min_gpus() + nodes - 1) / nodes;
  if (least > most && least * evidence.nodes.size() >= count) return std::nullopt;
  most = std::max(most, least);
  Finding finding{.text = "use fewer nodes, or start work on every node, because " + found,
                  .saving = saving,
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
  const std::optional<GpuUse> mean = MeanOfWorkingGpus(evidence);
  // A core that spins in the GPU's driver or in MPI is not preparing data.
  const double working = evidence.core_efficiency() * (1 - evidence.profile.waiting());
  if (!mean || mean->utilization >= kStarvedGpuShare || working < 0.8) return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "The GPUs in use were only %.0f%% busy while the CPU cores were %.0f%% busy, so the GPUs "
          "probably waited for the CPUs. %s%s",
          100 * mean->utilization, 100 * working,
          IsNearlyEmpty(*mean)
              ? "Each kernel was also too small to fill a GPU, so try larger batches first. If the "
                "CPUs prepare data, ask for more of them, and start more processes to load it."
              : "Ask for more CPUs, and start more processes to load the data.",
          evidence.profile.is_reliable() ? ""
                                         : " That will not help if the cores only spun in the "
                                           "GPU's driver, which was not measured."),
      .saving = 1 - mean->utilization,
      .explains = {.idle_cpus = true}};
}

std::string HowToFillGpu(const v1::Gpu* fullest) {
  if (fullest == nullptr)
    return "Give it larger batches, or use a smaller GPU, or a slice of one (MIG).";
  const std::string peak = absl::StrCat(
      "The job held ", FormatSize(static_cast<double>(fullest->memory_peak_bytes())), " of its ",
      FormatSize(static_cast<double>(fullest->memory_limit_bytes())), " of memory, ");
  if (2 * kMargin * static_cast<double>(fullest->memory_peak_bytes()) >
      static_cast<double>(fullest->memory_limit_bytes()))
    return peak +
           "so a smaller GPU may not fit it. Give each kernel more work, for example with "
           "larger batches if they fit.";
  return absl::StrCat(
      peak, "so give it larger batches, or use ",
      fullest->is_slice() ? "a smaller slice." : "a smaller GPU, or a slice of one (MIG).");
}

MaybeFinding EmptyGpu(const Evidence& evidence) {
  const std::optional<GpuUse> mean = MeanOfWorkingGpus(evidence);
  if (!mean || !IsNearlyEmpty(*mean) || mean->utilization < kLowGpuShare || StarvedGpu(evidence))
    return std::nullopt;
  return Finding{
      .text = absl::StrFormat("%s busy %.0f%% of the time, but nearly empty: %s. %s",
                              WorkingGpus(evidence).size() == 1 ? "The GPU was" : "Each GPU was",
                              100 * mean->utilization,
                              mean->basis == GpuBasis::kSmActivity
                                  ? "most of its processors (SMs) had no work"
                                  : "it drew little more power than an idle one",
                              HowToFillGpu(FullestGpu(evidence))),
      .saving = 1 - mean->used};
}

MaybeFinding LowGpu(const Evidence& evidence) {
  const std::optional<GpuUse> mean = MeanOfWorkingGpus(evidence);
  if (!mean || mean->utilization >= kLowGpuShare || StarvedGpu(evidence)) return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "The GPUs in use ran nothing for %.0f%% of the time. Find out what the job does "
          "meanwhile, such as reading files or computing on one core. Speed that up, or move it to "
          "a job without GPUs.",
          100 * (1 - mean->utilization)),
      .saving = 1 - mean->utilization};
}

MaybeFinding GpuMemory(const Evidence& evidence) {
  const v1::Gpu* gpu = FullestGpu(evidence);
  if (gpu == nullptr || !FillsGpuMemory(*gpu, gpu->memory_peak_bytes())) return std::nullopt;
  const bool has_failed = evidence.facts.state() == v1::JOB_STATE_FAILED;
  return Finding{
      .text = absl::StrCat(
          "The job held ", FormatSize(static_cast<double>(gpu->memory_peak_bytes())), " of the ",
          FormatSize(static_cast<double>(gpu->memory_limit_bytes())), " on GPU ", GpuLabel(*gpu),
          has_failed ? ", so it may have failed for lack of GPU memory. If its output says so, use"
                     : ", so a slightly larger input may not fit. If so, use",
          " smaller batches, or a GPU with more memory. TensorFlow and vLLM reserve nearly all of "
          "it at their start, whatever they need."),
      .saving = has_failed ? 2 : 0.1};
}

}  // namespace

std::span<const BehaviourRule> GpuRules() {
  static constexpr auto kRules = std::to_array<BehaviourRule>({{"idle-gpu", IdleGpu},
                                                               {"fewer-gpus", FewerGpus},
                                                               {"starved-gpu", StarvedGpu},
                                                               {"empty-gpu", EmptyGpu},
                                                               {"low-gpu", LowGpu},
                                                               {"gpu-memory", GpuMemory}});
  return kRules;
}

}  // namespace jobtop
