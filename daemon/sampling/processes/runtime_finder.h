// Finds the language runtimes among a job's processes.
#pragma once

#include <map>
#include <memory>

#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// A runtime can be inside any program, such as R or MATLAB, so a process's name says little. This
// class reads the list of libraries of each process that has enough threads, and reads it again if
// the process gains many more.
class RuntimeFinder {
 public:
  RuntimeFinder(std::shared_ptr<const ProcFs> proc, const JobLayout& layout)
      : proc_(std::move(proc)), layout_(layout) {}

  // For each sample, call PlanReads before `reads` runs and ApplyReads after. ApplyReads adds the
  // runtimes that are running to those of the part.
  void PlanReads(const TrackedProcesses& processes, GuardedReads& reads);
  void ApplyReads(const TrackedProcesses& processes, v1::Part& part);

 private:
  struct Probe;

  const std::shared_ptr<const ProcFs> proc_;
  const JobLayout& layout_;
  const StuckCount stuck_ = std::make_shared<std::atomic<int>>(0);
  std::map<pid_t, std::shared_ptr<Probe>> probes_;
};

}  // namespace jobtop
