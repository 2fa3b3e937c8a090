#pragma once

#include <optional>
#include <vector>

#include "daemon/sampling/figures/job_figures.h"
#include "daemon/sampling/processes/process_use.h"
#include "jobtop/v1/part.pb.h"
#include "model/phases.h"

namespace jobtop {

// Works out a part's phases from what samples have read anyway. The births and ends of processes
// place a change of command between two samples.
class PhaseTracker {
 public:
  // Call this after each sample that read the processes, once `figures` includes it.
  void Add(const std::vector<ProcessUse>& uses, const JobFigures& figures);

  // Sets the phases of a part that has its role, claims, end time and usage.
  void Describe(v1::Part& part) const;

  void Restore(const v1::Part& part);

 private:
  PhaseTable table_;
  std::optional<double> end_time_;  // Where the table ends.
  double cpu_seconds_ = 0;          // The CPU time in the table.
};

}  // namespace jobtop
