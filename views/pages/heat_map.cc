#include "views/pages/heat_map.h"

#include <algorithm>

#include "model/efficiency.h"
#include "model/merge.h"
#include "model/report/labels.h"
#include "model/timeline_digest.h"
#include "views/pages/rows.h"

namespace jobtop {
namespace {

// Where such a node has no timeline, the job was not on it.
bool IsKnownThroughout(const v1::Run& run, const v1::RunNode& node) {
  if (node.status() == v1::NODE_STATUS_IDLE) return true;
  return EndOfTimeline(node) && !node.has_activity() && !node.has_interrupted_time() &&
         !HasGap(run.provenance(), v1::GAP_START_UNSEEN);
}

}  // namespace

Json HeatMapObject(const v1::Run& run) {
  const bool has_timelines = run.nodes_size() <= kMostNodesWithoutDigests;
  const TimeGrid grid = GridOf(run, has_timelines ? 128 : 32);
  // A node without a limit is measured against the node that used the most.
  uint64_t highest_peak = 0;
  for (const v1::RunNode& node : run.nodes())
    highest_peak = std::max(highest_peak, node.usage().memory_peak_bytes());
  Json nodes = Json::array();
  for (const v1::RunNode& node : run.nodes()) {
    const v1::Resources& held = node.allocation();
    Json& row =
        nodes.emplace_back(Json{{"name", node.name()}, {"status", NodeStatusName(node.status())}});
    Put(row, "problem", node.problem());
    Put(row, "work", WorkingShare(CpuEfficiency(run, node), node.usage()));
    if (held.has_cpus()) row["cpus"] = held.cpus();
    if (node.usage().has_memory_peak_bytes()) row["peak"] = node.usage().memory_peak_bytes();
    if (held.has_memory_bytes()) row["limit"] = held.memory_bytes();
    const auto letters = [&](StripKind kind, double full) {
      Strip strip = StripOf(node, kind, grid);
      if (IsKnownThroughout(run, node)) std::ranges::replace(strip, std::optional<double>(), 0.0);
      return StripLetters(strip, full);
    };
    row["cpu"] = letters(StripKind::kWorking, held.has_cpus() ? held.cpus() : node.size().cpus());
    row["memory"] =
        letters(StripKind::kMemory,
                static_cast<double>(held.has_memory_bytes() ? held.memory_bytes() : highest_peak));
    if (const int gpus = node.equipment().gpus_size(); gpus > 0 && has_timelines)
      row["gpu"] = letters(StripKind::kGpus, gpus);
  }
  return {{"start", grid.start_time},
          {"end", grid.end_time},
          {"columns", grid.count},
          {"nodes", std::move(nodes)}};
}

}  // namespace jobtop
