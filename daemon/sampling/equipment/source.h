#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectors/node/counters.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/equipment/account.h"

namespace jobtop {

// A stay on the node, for the length of one call.
struct MeteredJob {
  EquipmentAccount* account = nullptr;
  std::string scheduler;
  std::string job_id;
  const v1::Claims* claims = nullptr;  // Null until its environment has been read.
  double start_time = 0;
  double cpu_seconds = 0;
  std::function<bool(pid_t)> has_process;

  // The share of a stretch in which it was there.
  TimeSpan During(TimeSpan span) const { return {std::max(span.from, start_time), span.to}; }
};

// One kind of equipment. Perform reads it on another thread, and owns all that it touches.
class EquipmentSource : public GuardedReads::Read {
 public:
  // Whether the last reading found it on this node.
  virtual bool exists() const = 0;

  // Whether it is read only at ticks, when all jobs are.
  virtual bool needs_ticks() const { return false; }

  // Shares out what happened between the last two readings. For the first, `stretch` is empty.
  virtual void CreditJobs(std::vector<MeteredJob>& jobs, std::optional<TimeSpan> span) = 0;

  // The node has no job. True if it wants one more Perform, in which it lets go of what it holds.
  virtual bool PlanRelease() { return false; }
};

using CounterReader = NodeCounters (*)(const KernelRoots&);
std::shared_ptr<EquipmentSource> MakeTrafficSource(OperationName name, CounterReader read,
                                                   KernelRoots roots);
std::shared_ptr<EquipmentSource> MakeEnergySource(KernelRoots roots);

// Asks the scheduler which of this node's GPUs a job was given, where its environment does not say.
struct GpuFinder {
  // It must own all that it touches.
  std::function<absl::StatusOr<std::vector<uint32_t>>(const std::string& scheduler,
                                                      const std::string& job_id)>
      find;
  // Each node waits a random share of this, so that a large job's nodes do not all ask at once.
  double spread_seconds = 0;
};
std::shared_ptr<EquipmentSource> MakeGpuSource(GpuFinder find);

}  // namespace jobtop
