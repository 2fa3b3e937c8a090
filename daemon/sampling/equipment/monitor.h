#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/clock.h"
#include "daemon/sampling/equipment/source.h"

namespace jobtop {

// Reads the node's equipment while it has jobs, and credits them. A source that hangs is left
// behind, and one that is absent is looked for once a minute. For the sampling thread.
class EquipmentMonitor {
 public:
  EquipmentMonitor(const KernelRoots& roots, GpuFinder find_gpus, double interval_seconds);

  void Measure(std::vector<MeteredJob> jobs, Instant now, bool is_tick);

 private:
  struct Slot {
    std::shared_ptr<EquipmentSource> source;
    StuckCount stuck = std::make_shared<std::atomic<int>>();
    std::optional<double> credited_uptime;
    double planned_uptime = 0;
    double due_uptime = 0;
    bool is_releasing = false;
  };

  void PlanRead(Slot& slot, bool has_jobs, double uptime, bool is_tick);
  void ApplyRead(Slot& slot, std::vector<MeteredJob>& jobs, Instant now) const;

  const double interval_seconds_;
  std::vector<Slot> slots_;
  GuardedReads reads_;
};

}  // namespace jobtop
