// The list of schedulers. Nothing else outside their own folders names one.
#include "schedulers/gridengine/ge_module.h"
#include "schedulers/lsf/lsf_module.h"
#include "schedulers/pbs/pbs_module.h"
#include "schedulers/registry/registry.h"
#include "schedulers/slurm/slurm_module.h"

namespace jobtop {

const std::vector<SchedulerModule>& SchedulerModules() {
  // Where several schedulers fit a job's id or a host equally well, the earlier one is chosen. The
  // list is never destroyed, because threads can outlive main.
  static const auto* const kModules = new std::vector<SchedulerModule>{
      SlurmModule(),
      GeModule(),
      PbsModule(),
      LsfModule(),
  };
  return *kModules;
}

}  // namespace jobtop
