// Finds the language runtimes among a job's processes.
#pragma once

#include <map>
#include <memory>

#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// A runtime can be inside any program, such as R or MATLAB, so names say little. This reads the
// list of libraries of each process with enough threads, and again if it gains many more.
class RuntimeFinder {
 public:
  RuntimeFinder(std::shared_ptr<const ProcFs> proc, const JobLayout& layout)
      : proc_(std::move(proc)), layout_(layout) {}

  // Once for each sample, before and after its reads are performed. Absorb adds what runs now to
  // the part's runtimes.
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
