// Gathers what a job's processes show of its need for memory.
#pragma once

#include <cstdint>
#include <memory>

#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/figures/memory_need.h"
#include "daemon/sampling/processes/reread_files.h"
#include "daemon/sampling/processes/rollup_budget.h"
#include "daemon/sampling/processes/tracked_process.h"

namespace jobtop {

// Plans the few reads that only the need requires, and sums up the NeedEvidence of each sample.
class NeedCollector {
 public:
  // `budget` must outlive the collector.
  NeedCollector(std::shared_ptr<const ProcFs> proc, RollupBudget& budget);

  // For each sample, call PlanReads before `reads` runs and ApplyReads after. `lazy_free_bytes` is
  // the cgroup's figure, which only the processes can confirm. `read_bytes` is the job's total.
  void PlanReads(const TrackedProcesses& processes, uint64_t lazy_free_bytes, double uptime,
                 GuardedReads& reads);
  NeedEvidence ApplyReads(const TrackedProcesses& processes, uint64_t read_bytes, double uptime);

 private:
  struct LazyFreeRead;

  uint64_t UpdateLazyFreeBytes(double uptime);

  const std::shared_ptr<const ProcFs> proc_;
  RollupBudget& budget_;
  RereadFiles reread_;
  std::shared_ptr<LazyFreeRead> lazy_read_;
  const StuckCount stuck_ = std::make_shared<std::atomic<int>>(0);
  double lazy_uptime_ = 0;  // When lazy_bytes_ was read.
  uint64_t lazy_bytes_ = 0;
};

}  // namespace jobtop
