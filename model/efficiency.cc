#include "model/efficiency.h"

#include <algorithm>

#include "common/units.h"
#include "model/merge.h"

namespace jobtop {
namespace {

std::optional<double> CpuShare(const v1::Usage& usage, uint32_t cpus, double wall_seconds) {
  if (!usage.has_cpu_seconds() || cpus == 0 || wall_seconds <= 0) return std::nullopt;
  return usage.cpu_seconds() / (cpus * wall_seconds);
}

std::optional<double> MemoryShare(const v1::Usage& usage, const v1::Resources& allocation) {
  if (!usage.has_memory_peak_bytes() || allocation.memory_bytes() == 0) return std::nullopt;
  return static_cast<double>(usage.memory_peak_bytes()) /
         static_cast<double>(allocation.memory_bytes());
}

}  // namespace

std::vector<std::string> MissingNodes(const v1::Run& run) {
  std::vector<std::string> names;
  for (const v1::RunNode& node : run.nodes()) {
    if (node.status() == v1::NODE_STATUS_MISSING) names.push_back(node.name());
  }
  return names;
}

bool HasAllNodes(const v1::Run& run) {
  return !run.facts().hosts_incomplete() && MissingNodes(run).empty();
}

bool IsComplete(const v1::Run& run) {
  const auto lacks = [&run](v1::Gap gap) { return HasGap(run.provenance(), gap); };
  return HasAllNodes(run) && !lacks(v1::GAP_START_UNSEEN) && !lacks(v1::GAP_END_UNSEEN) &&
         !lacks(v1::GAP_INTERRUPTED);
}

uint64_t MemoryTolerance(const v1::Usage& usage) {
  return std::max(usage.memory_peak_bytes() / 20, 16 * kMiB);
}

bool PeakIsInDoubt(const v1::Usage& usage) {
  return usage.memory_peak_upper_bytes() > usage.memory_peak_bytes() + MemoryTolerance(usage);
}

const v1::RunNode* FullestNode(const v1::Run& run) {
  const v1::RunNode* fullest = nullptr;
  std::optional<double> highest;
  for (const v1::RunNode& node : run.nodes()) {
    if (const std::optional<double> share = MemoryEfficiency(node); share > highest) {
      highest = share;
      fullest = &node;
    }
  }
  return fullest;
}

std::optional<uint32_t> MeasuredCpus(const v1::Run& run) {
  bool all_measured = !run.facts().hosts_incomplete();
  bool shares_known = true;
  uint32_t cpus = 0;
  for (const v1::RunNode& node : run.nodes()) {
    if (node.usage().has_cpu_seconds()) {
      shares_known = shares_known && node.allocation().has_cpus();
      cpus += node.allocation().cpus();
    } else {
      all_measured = false;
    }
  }
  if ((all_measured || run.from_accounting()) && run.facts().allocation().has_cpus())
    return run.facts().allocation().cpus();
  return shares_known && cpus > 0 ? std::optional(cpus) : std::nullopt;
}

std::optional<double> CpuEfficiency(const v1::Run& run) {
  return CpuShare(run.usage(), MeasuredCpus(run).value_or(0), run.wall_seconds());
}

std::optional<double> CpuEfficiency(const v1::Run& run, const v1::RunNode& node) {
  return CpuShare(node.usage(), node.allocation().cpus(), run.wall_seconds());
}

std::optional<double> CoreEfficiency(const v1::Run& run) {
  if (!IsComplete(run)) return std::nullopt;
  const std::optional<double> share =
      CpuShare(run.usage(), run.facts().allocation().cores(), run.wall_seconds());
  return share > 1.0 ? 1.0 : share;
}

std::optional<double> MemoryEfficiency(const v1::Run& run) {
  if (!HasAllNodes(run)) return std::nullopt;
  return MemoryShare(run.usage(), run.facts().allocation());
}

std::optional<double> MemoryEfficiency(const v1::RunNode& node) {
  return MemoryShare(node.usage(), node.allocation());
}

}  // namespace jobtop
