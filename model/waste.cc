#include "model/waste.h"

#include <algorithm>

#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/stall.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Adds some of a job's CPUs: those on one node, or all of them.
void AddCpus(const v1::Resources& held, const v1::Activity& now, const v1::Untracked& untracked,
             bool has_stalled, Holding& holding) {
  const double cores = held.cores() > 0 ? held.cores() : held.cpus();
  const double busy = now.cpu_percent() / 100;
  const double waiting_share =
      busy > 0 ? std::clamp(WaitingCpus(now) / busy - kAllowedWaiting, 0.0, 1.0) : 0;
  const double used = std::min(busy + AllUntrackedCpus(untracked), cores);
  const double working = has_stalled ? 0 : used * (1 - waiting_share);
  holding.measured_cpus += held.cpus();
  holding.working_cpus += held.cpus() * working / cores;
  holding.idle_cores = holding.idle_cores.value_or(0) + cores - working;
}

// Between steps, a job may not be on a node at all, and is then known to use nothing there.
bool HasKnownCpuUse(const v1::RunNode& node) {
  return node.status() != v1::NODE_STATUS_MISSING &&
         (node.activity().has_cpu_percent() || !node.has_activity());
}

void AddGpus(const v1::Run& run, bool has_stalled, Holding& holding) {
  holding.gpus = HeldGpus(run);
  if (!HasGpus(run)) holding.idle_gpus = 0;
  for (const v1::Gpu& gpu : run.equipment().gpus()) {
    if (!gpu.has_utilization_percent()) continue;
    const double held = UseOfGpu(gpu, 0).value_or(GpuUse()).held;
    const double percent = gpu.has_used_percent() ? gpu.used_percent() : gpu.utilization_percent();
    holding.measured_gpus += held;
    holding.idle_gpus =
        holding.idle_gpus.value_or(0) + held * (has_stalled ? 1 : 1 - std::min(percent / 100, 1.0));
  }
}

}  // namespace

void Holding::Add(const Holding& other) {
  for (const auto sum : {&Holding::cpus, &Holding::measured_cpus, &Holding::working_cpus,
                         &Holding::gpus, &Holding::measured_gpus})
    this->*sum += other.*sum;
  for (const auto sum : {&Holding::idle_cores, &Holding::idle_gpus}) {
    if (const std::optional<double> more = other.*sum)
      this->*sum = (this->*sum).value_or(0) + *more;
  }
}

Holding HoldingOf(const v1::Run& run) {
  const bool has_stalled = FindStall(run).has_value();
  const v1::Resources& all = run.facts().allocation();
  Holding holding{.cpus = static_cast<double>(all.cpus())};
  const auto has_cpus = [](const v1::RunNode& node) { return node.allocation().cpus() > 0; };
  if (all.cpus() > 0 && !std::ranges::all_of(run.nodes(), has_cpus) &&
      std::ranges::all_of(run.nodes(), HasKnownCpuUse)) {
    AddCpus(all, run.activity(), run.untracked(), has_stalled, holding);
  } else {
    for (const v1::RunNode& node : run.nodes()) {
      if (has_cpus(node) && HasKnownCpuUse(node))
        AddCpus(node.allocation(), node.activity(), node.untracked(), has_stalled, holding);
    }
  }
  AddGpus(run, has_stalled, holding);
  return holding;
}

Holding CpuHoldingOf(const v1::RunNode& node, bool has_stalled) {
  Holding holding{.cpus = static_cast<double>(node.allocation().cpus())};
  if (holding.cpus > 0 && HasKnownCpuUse(node))
    AddCpus(node.allocation(), node.activity(), node.untracked(), has_stalled, holding);
  return holding;
}

double WastedCoreSeconds(const v1::Run& run) {
  const v1::Resources& held = run.facts().allocation();
  const std::optional<double> of_cores = CoreEfficiency(run);
  const double idle_cores = of_cores ? held.cores() * (1 - *of_cores)
                                     : held.cpus() * (1 - CpuEfficiency(run).value_or(1));
  const uint64_t needed =
      std::max(run.usage().memory_need_bytes(), run.usage().memory_peak_bytes());
  const double unused_bytes = run.usage().has_memory_peak_bytes()
                                  ? static_cast<double>(Excess(held.memory_bytes(), needed))
                                  : 0;
  const double idle_gpus = HeldGpus(run) * (1 - GpuEfficiency(run).value_or(1));
  return run.wall_seconds() *
         (std::max(idle_cores, unused_bytes / kMemoryBytesOfCore) + kCoresOfGpu * idle_gpus);
}

}  // namespace jobtop
