#include "schedulers/pbs/pbs_module.h"

#include "schedulers/pbs/pbs_accounting.h"
#include "schedulers/pbs/pbs_layout.h"
#include "schedulers/pbs/pbs_scheduler.h"
#include "schedulers/pbs/pbs_traits.h"

namespace jobtop {
namespace {

std::unique_ptr<Scheduler> MakePbsScheduler(const Config::Scheduler& config) {
  return std::make_unique<PbsScheduler>(config.timeout_seconds);
}

}  // namespace

SchedulerModule PbsModule() {
  static const PbsLayout kLayout;
  return {.name = "pbs",
          .title = "PBS",
          .relative = "Torque",
          .command = "qstat",
          .traits = kPbsTraits,
          .layout = &kLayout,
          .make_scheduler = MakePbsScheduler,
          .accounting = PbsAccounting()};
}

}  // namespace jobtop
