#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/clock.h"
#include "daemon/sampling/equipment/gpu_monitor.h"
#include "daemon/sampling/equipment/source.h"

namespace jobtop {

// Reads the node's equipment while the node has jobs, and credits them. A source that hangs is left
// behind, and an absent one is tried again once a minute. Only the sampling thread may use the
// monitor.
class EquipmentMonitor {
 public:
  // `gpus` is null if the site has turned the reading of GPUs off.
  EquipmentMonitor(const KernelRoots& roots, std::unique_ptr<GpuMonitor> gpus,
                   double interval_seconds);

  // Reads the sources that are due. `jobs` must be all the jobs on the node.
  void Measure(std::vector<MeteredJob> jobs, Instant now, bool is_tick);

 private:
  struct Slot {
    std::shared_ptr<EquipmentSource> source;
    StuckCount stuck = std::make_shared<std::atomic<int>>();
    // The time of the last reading that was credited, if the next can be compared with it.
    std::optional<double> credited_uptime;
    double planned_uptime = 0;
    double due_uptime = 0;
  };

  void CreditNeighbours(const std::vector<MeteredJob>& jobs, double wall);
  void PlanRead(Slot& slot, bool has_jobs, double uptime, bool is_tick);
  void ApplyRead(Slot& slot, std::vector<MeteredJob>& jobs, Instant now) const;

  const double interval_seconds_;
  double tick_wall_ = 0;
  std::vector<Slot> slots_;
  const std::unique_ptr<GpuMonitor> gpus_;
  GuardedReads reads_;
};

}  // namespace jobtop
