#include "daemon/sampling/processes/exit_losses.h"

#include <algorithm>

#include "common/units.h"

namespace jobtop {

void ExitLosses::NoteUnrecordedEnd(double start_uptime, double whole_since) {
  has_lost_ = has_lost_ || start_uptime < whole_since;
}

void ExitLosses::AddSample(const Counts& counts, double whole_since) {
  // A child can be waited for just after its parent was read, and then shows one sample later.
  if (earlier_uptime_ < whole_since) {
    // A process can make one more page fault after its record was sent.
    const bool has_unseen_children = Excess(counts.waited_faults, last_.waited_faults) >
                                     Excess(counts.ended_processes, last_.ended_processes);
    has_lost_ = has_lost_ || has_unseen_children || HasUnexplainedCpuTime(counts);
  } else if (counts.is_current) {
    baseline_ = counts;
  }
  earlier_uptime_ = last_.uptime;
  last_ = counts;
}

// A brief process that nobody waited for leaves no trace but in the cgroup's total. Without that
// total, such processes cannot be ruled out.
bool ExitLosses::HasUnexplainedCpuTime(const Counts& counts) const {
  constexpr double kToleranceSeconds = 0.05;
  constexpr double kToleranceShare = 0.01;
  constexpr double kSecondsBetweenReadings = 0.1;  // Of the cgroup and of the processes.
  if (!counts.cpu_seconds_of_cgroup) return true;
  const double total = *counts.cpu_seconds_of_cgroup - baseline_.cpu_seconds_of_cgroup.value_or(0);
  const double explained = counts.cpu_seconds_of_processes - baseline_.cpu_seconds_of_processes;
  const double skew =
      kSecondsBetweenReadings / std::max(counts.uptime - baseline_.uptime, kSecondsBetweenReadings);
  return counts.is_current &&
         total - explained > kToleranceSeconds + (kToleranceShare + skew) * total;
}

}  // namespace jobtop
