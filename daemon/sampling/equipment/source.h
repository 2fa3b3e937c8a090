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

// A job on the node, as the equipment sources see it. Its pointers are valid for one call.
struct MeteredJob {
  EquipmentAccount* account = nullptr;
  std::string scheduler;
  std::string job_id;
  const v1::Claims* claims = nullptr;  // Null until the job's environment has been read.
  double start_time = 0;
  double cpu_seconds = 0;
  bool is_ending = false;  // The job's script has exited, or the job is gone.
  std::function<bool(pid_t)> has_process;
  std::function<std::vector<pid_t>()> list_processes;

  // Returns the piece of `span` in which the job was there.
  TimeSpan During(TimeSpan span) const { return {std::max(span.from, start_time), span.to}; }
};

// One kind of equipment that has counters for the whole node. Perform reads it on another thread,
// and must own all that it touches.
class EquipmentSource : public GuardedReads::Read {
 public:
  // Whether the last reading found the equipment on this node.
  virtual bool exists() const = 0;

  // Whether the source is read only at ticks, when all jobs are sampled.
  virtual bool needs_ticks() const { return false; }

  // Shares out what happened between the last two readings. After the first reading, `span` is
  // empty.
  virtual void CreditJobs(std::vector<MeteredJob>& jobs, std::optional<TimeSpan> span) = 0;
};

using CounterReader = NodeCounters (*)(const KernelRoots&);
std::shared_ptr<EquipmentSource> MakeTrafficSource(OperationName name, CounterReader read,
                                                   KernelRoots roots);
std::shared_ptr<EquipmentSource> MakeEnergySource(KernelRoots roots);

}  // namespace jobtop
