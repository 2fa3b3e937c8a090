#include "schedulers/registry.h"

#include "schedulers/slurm/slurm_layout.h"
#include "schedulers/slurm/slurm_scheduler.h"

namespace jobtop {

std::vector<const JobLayout*> AllJobLayouts() {
  static const SlurmLayout kSlurm;
  return {&kSlurm};
}

std::vector<std::unique_ptr<Scheduler>> AllSchedulers(const Config::Scheduler& config) {
  std::vector<std::unique_ptr<Scheduler>> schedulers;
  schedulers.push_back(std::make_unique<SlurmScheduler>(config.timeout_seconds));
  return schedulers;
}

}  // namespace jobtop
