#include "daemon/sampling/checkpoint_schedule.h"

#include <algorithm>

namespace jobtop {

bool CheckpointSchedule::IsDue(const Sample& sample, double start_uptime,
                               const Milestones& milestones, Load load) const {
  constexpr double kLongestWaitSeconds = 60;
  if (milestones.identified != written_.identified) return true;
  if (!sample.is_tick && !sample.has_caller) return false;
  if (!written_uptime_) return true;
  // The wait grows with the job's age, so that a crash can cost only a small share of the job.
  const double age = sample.uptime - start_uptime;
  double wait = age / 10;
  if (milestones != written_) wait = sample.has_caller ? age / 1000 : age / 100;
  const double shortest_wait = 0.1 * static_cast<double>(load.jobs_on_node - 1) +
                               0.002 * static_cast<double>(load.processes_of_job);
  return sample.uptime - *written_uptime_ >=
         std::min(kLongestWaitSeconds, std::max(wait, shortest_wait));
}

}  // namespace jobtop
