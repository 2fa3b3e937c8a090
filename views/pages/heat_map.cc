#include "views/pages/heat_map.h"

#include <algorithm>

#include "model/efficiency.h"
#include "model/report/labels.h"
#include "model/timeline_digest.h"
#include "views/pages/rows.h"

namespace jobtop {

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
    Put(row, "busy", CpuEfficiency(run, node));
    if (held.has_cpus()) row["cpus"] = held.cpus();
    if (node.usage().has_memory_peak_bytes()) row["peak"] = node.usage().memory_peak_bytes();
    if (held.has_memory_bytes()) row["limit"] = held.memory_bytes();
    const auto letters = [&](StripKind kind, double full) {
      const bool is_idle = node.status() == v1::NODE_STATUS_IDLE;
      return StripLetters(is_idle ? Strip(grid.count, 0.0) : StripOf(node, kind, grid), full);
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
